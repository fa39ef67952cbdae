/* Follows the list runtime.mbuckets, whose layout is in the runtime's mprof.go. Buckets are never
 * freed, and new ones go to its front.
 *
 * The runtime publishes what is live only when a collection has ended, by when a leaking heap may
 * have doubled. What has been allocated since is known too, but not how much of it is garbage. So
 * it counts at the rate at which its bucket has lately grown with its allocations. */
#include "collect/memory/go_heap.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/remote.h"
#include "process/files.h"
#include "process/memory.h"
#include "process/mmap_gate.h"
#include "profile/profile.h"
#include "unwind/modules.h"

enum {
    MAX_BUCKETS = 16384,
    MAX_HOST_BUCKETS = 65536,
    MAX_HOST_WAITING_BYTES = 1 << 20,
    MAX_DEPTH = 1100,
    MAX_CANDIDATES = 8,
    MAX_OTHER_PROGRAMS = 4096,
    MEMORY_BUCKET_TYPE = 1,
    CYCLES = 4 /* the published one, then three that are under way */
};

#define MAX_RATE_BYTES (UINT64_C(1) << 32)
/* Garbage that is made during a collection survives it, so a little survival means nothing. */
#define LEAST_SURVIVAL 0.25

/* Its program counters follow it, innermost first, and then its cycles. */
struct go_bucket_header {
    uint64_t next_in_chain;
    uint64_t next;
    uint64_t type;
    uint64_t hash;
    uint64_t size_bytes;
    uint64_t depth;
};

struct go_cycle {
    uint64_t allocations;
    uint64_t frees;
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
};

/* Counts are of samples. */
struct go_bucket {
    uint64_t cycles_address;
    uint64_t size_bytes;
    uint64_t *counters; /* only while they wait for names, in case the process ends */
    struct held_stack *stack;
    uint32_t depth;
    uint64_t published;   /* allocations */
    uint64_t live;        /* of those */
    uint64_t allocations; /* published or not */
    uint64_t stored;      /* of those */
    /* Sums over the last few collections. */
    float recent_allocations;
    float recent_growth;
};

/* Addresses that the code refers to, of which one is the variable. */
struct go_candidates {
    size_t count;
    uint64_t addresses[MAX_CANDIDATES];
};

struct go_heap {
    struct go_heaps *shared;
    enum go_heap_state state;
    pid_t pid;
    char *program; /* its key in `other_programs` */
    struct mapping mapping;
    struct symbol_file *file;
    struct process_memory *memory;
    uint64_t bias;
    struct go_candidates lists;
    struct go_candidates rates;
    uint64_t rate_bytes;
    uint64_t first_bucket; /* at the last update */
    GArray *buckets;
};

static struct go_bucket *bucket_at(const struct go_heap *heap, guint index)
{
    return &g_array_index(heap->buckets, struct go_bucket, index);
}

static uint64_t read_word(const struct go_heap *heap, uint64_t address)
{
    uint64_t word = 0;

    return process_memory_read(heap->memory, address, &word, sizeof(word)) ? 0 : word;
}

/* The other candidates are text, and a pointer that is nil once the runtime has started. */
static void read_rate(struct go_heap *heap)
{
    bool was_read = false;
    uint64_t rate_bytes = 0;

    for (size_t i = 0; i < heap->rates.count; i++) {
        uint64_t word = 0;

        was_read |= !process_memory_read(heap->memory, heap->bias + heap->rates.addresses[i], &word,
                                         sizeof(word));
        if (word && word < MAX_RATE_BYTES)
            rate_bytes = word;
    }
    if (!was_read)
        return;
    heap->state = rate_bytes ? GO_HEAP_ON : GO_HEAP_OFF;
    heap->rate_bytes = rate_bytes;
}

static void add_candidate(struct go_candidates *candidates, uint64_t address)
{
    if (candidates->count < MAX_CANDIDATES)
        candidates->addresses[candidates->count++] = address;
}

static void on_symbols(struct symbol_file *file, const struct elf_symbol *symbols, size_t count,
                       void *data)
{
    struct go_heap *heap = data;
    GHashTable *others = heap->shared->other_programs;
    const struct file_layout *layout = symbol_file_layout(file);
    const struct mapping *mapping = &heap->mapping;

    heap->state = count ? GO_HEAP_UNREADABLE : GO_HEAP_ABSENT;
    if (!count && g_hash_table_size(others) >= MAX_OTHER_PROGRAMS)
        g_hash_table_remove_all(others);
    if (!count)
        g_hash_table_add(others, g_strdup(heap->program));
    for (size_t i = 0; i < count; i++) {
        if (g_str_equal(symbols[i].name, "go:mbuckets"))
            add_candidate(&heap->lists, symbols[i].address);
        else if (g_str_equal(symbols[i].name, "go:MemProfileRate"))
            add_candidate(&heap->rates, symbols[i].address);
    }
    if (heap->lists.count && layout &&
        file_layout_bias(layout, mapping->start, mapping->end - mapping->start,
                         mapping->start - mapping->file->base, &heap->bias) &&
        process_memory_open(heap->pid, &heap->memory) == 0)
        read_rate(heap);
}

static const struct mapping *find_program(const struct process *process)
{
    for (guint i = 0; process->image && i < process->image->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(process->image->mappings, struct mapping, i);

        if (mapping->file && g_str_equal(mapping->file->path, process->exe))
            return mapping;
    }
    return NULL;
}

static struct symbol_file *unwinders_file(const struct mapping *mapping)
{
    const struct module *module = mapping->file->module;

    return module ? module->file : NULL;
}

bool go_heap_must_wait(const struct process *process)
{
    const struct mapping *mapping = find_program(process);

    return mapping && !unwinders_file(mapping) && remote_holds(mapping->file->device);
}

static struct symbol_file *open_program(struct symbolizer *symbolizer,
                                        const struct process *process,
                                        const struct mapping *mapping)
{
    if (unwinders_file(mapping))
        return symbol_file_ref(unwinders_file(mapping));

    AUTO_FD fd = image_open_file(process->image, mapping);

    if (fd < 0)
        return NULL;

    AUTO_FD root_fd = image_open_root(process->image);

    return symbol_file_open(symbolizer, &(struct file_source){fd, MAX(root_fd, -1), process->exe});
}

struct go_heap *go_heap_open(struct go_heaps *shared, const struct process *process)
{
    const struct mapping *mapping = find_program(process);
    g_autofree char *program =
        mapping ? g_strdup_printf("%" G_GUINT64_FORMAT "%s", mapping->file->inode, process->exe)
                : NULL;

    if (!mapping || g_hash_table_contains(shared->other_programs, program) ||
        !mmap_gate_pass_once((pid_t)process->key.pid))
        return NULL;

    struct symbol_file *file = open_program(shared->symbolizer, process, mapping);

    if (!file)
        return NULL;

    struct go_heap *heap = g_new(struct go_heap, 1);

    *heap = (struct go_heap){
        .shared = shared,
        .pid = (pid_t)process->key.pid,
        .program = g_steal_pointer(&program),
        .mapping = *mapping,
        .file = file,
        .buckets = g_array_new(false, false, sizeof(struct go_bucket)),
    };
    mapped_file_ref(mapping->file);
    symbol_file_find(heap->file, (const char *const[]){GO_SYMBOLS, NULL}, on_symbols, heap);
    return heap;
}

static void drop_counters(struct go_heap *heap, struct go_bucket *bucket)
{
    if (bucket->counters)
        heap->shared->waiting_bytes -= bucket->depth * sizeof(uint64_t);
    g_clear_pointer(&bucket->counters, g_free);
}

void go_heap_free(struct go_heap *heap)
{
    heap->shared->buckets -= heap->buckets->len;
    for (guint i = 0; i < heap->buckets->len; i++) {
        drop_counters(heap, bucket_at(heap, i));
        if (bucket_at(heap, i)->stack)
            stack_table_release(heap->shared->stacks, bucket_at(heap, i)->stack);
    }
    symbolizer_cancel(heap->shared->symbolizer, heap);
    symbol_file_unref(heap->file);
    mapped_file_unref(heap->mapping.file);
    process_memory_close(heap->memory);
    g_array_unref(heap->buckets);
    g_free(heap->program);
    g_free(heap);
}

enum go_heap_state go_heap_state(const struct go_heap *heap)
{
    return heap->state;
}

static bool read_header(const struct go_heap *heap, uint64_t address, struct go_bucket_header *out)
{
    return address && !process_memory_read(heap->memory, address, out, sizeof(*out)) &&
           out->type == MEMORY_BUCKET_TYPE && out->depth <= MAX_DEPTH;
}

static void add_new_buckets(struct go_heap *heap)
{
    struct go_bucket_header header;
    uint64_t first = 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < heap->lists.count && !first; i++) {
        first = read_word(heap, heap->bias + heap->lists.addresses[i]);
        first = read_header(heap, first, &header) ? first : 0;
    }
    for (uint64_t at = first; at != heap->first_bucket && read_header(heap, at, &header);
         at = header.next) {
        size_t stack_bytes = header.depth * sizeof(uint64_t);
        struct go_bucket bucket = {at + sizeof(header) + stack_bytes, header.size_bytes,
                                   .depth = header.depth};

        /* The list is the process's to write, so it may be a loop. */
        if (heap->buckets->len >= MAX_BUCKETS || heap->shared->buckets >= MAX_HOST_BUCKETS ||
            !g_hash_table_add(seen, (void *)at)) {
            heap->shared->overflows++;
            break;
        }
        heap->shared->buckets++;
        g_array_append_val(heap->buckets, bucket);
    }
    heap->first_bucket = first ?: heap->first_bucket;
}

static void update_bucket(struct go_bucket *bucket, const struct go_cycle cycles[CYCLES])
{
    uint64_t live = cycles->allocations - MIN(cycles->frees, cycles->allocations);
    uint64_t allocations = 0;

    if (cycles->allocations > bucket->published || live != bucket->live) {
        bucket->recent_allocations =
            bucket->recent_allocations / 2 + (float)(cycles->allocations - bucket->published);
        bucket->recent_growth = bucket->recent_growth / 2 + (float)live - (float)bucket->live;
    }
    for (size_t i = 0; i < CYCLES; i++)
        allocations += cycles[i].allocations;
    bucket->published = cycles->allocations;
    bucket->live = live;
    bucket->allocations = MAX(allocations, bucket->published);
}

void go_heap_update(struct go_heap *heap)
{
    struct go_cycle cycles[CYCLES];

    if (heap->state >= GO_HEAP_OFF)
        read_rate(heap);
    if (heap->state != GO_HEAP_ON)
        return;
    add_new_buckets(heap);
    for (guint i = 0; i < heap->buckets->len; i++) {
        struct go_bucket *bucket = bucket_at(heap, i);

        if (process_memory_read(heap->memory, bucket->cycles_address, cycles, sizeof(cycles)))
            return;
        update_bucket(bucket, cycles);
    }
}

/* A bucket that no collection has seen yet counts whole. */
static double live_samples(const struct go_bucket *bucket)
{
    double survival = bucket->recent_allocations > 0
                          ? CLAMP(bucket->recent_growth / bucket->recent_allocations, 0, 1)
                          : !bucket->published;

    if (survival < LEAST_SURVIVAL)
        survival = 0;
    return (double)bucket->live + survival * (double)(bucket->allocations - bucket->published);
}

/* The runtime gives an inlined call a program counter of its own, so each is one frame. */
static bool name_stack(struct go_heap *heap, struct go_bucket *bucket)
{
    g_autofree const struct frame **frames = g_new(const struct frame *, bucket->depth + 1);
    struct frame truncated = {.name = FRAME_NAME_TRUNCATED, .kind = FRAME_MARKER};
    size_t stack_bytes = bucket->depth * sizeof(uint64_t);
    uint64_t read[MAX_DEPTH];
    const uint64_t *counters = bucket->counters ?: read;
    bool has_names = true;

    if (!bucket->counters && process_memory_read(heap->memory, bucket->cycles_address - stack_bytes,
                                                 read, stack_bytes)) {
        bucket->stack = stack_table_hold_marker(heap->shared->stacks, FRAME_NAME_NOT_KEPT, NULL);
        heap->shared->overflows++;
        return true;
    }
    frame_finish(&truncated);
    frames[0] = &truncated;
    for (uint32_t i = 0; i < bucket->depth; i++) {
        const struct frame_chain *chain =
            symbol_file_name(heap->file, counters[i] - 1 - heap->bias);

        frames[bucket->depth - i] = chain ? chain->frames[chain->count - 1] : NULL;
        has_names &= chain != NULL;
    }
    if (!has_names && !bucket->counters &&
        heap->shared->waiting_bytes + stack_bytes <= MAX_HOST_WAITING_BYTES) {
        bucket->counters = g_memdup2(read, stack_bytes);
        heap->shared->waiting_bytes += stack_bytes;
    }
    if (!has_names)
        return false;

    /* Go 1.22 and earlier keep 32 frames, and later ones 128 unless they are told otherwise. */
    bool is_whole = bucket->depth < 32 || g_str_equal(frames[1]->name, "runtime.goexit");

    bucket->stack = stack_table_hold(
        heap->shared->stacks, (struct store_stack){frames + is_whole, bucket->depth + !is_whole});
    drop_counters(heap, bucket);
    return true;
}

bool go_heap_name_stacks(struct go_heap *heap)
{
    bool has_names = true;

    for (guint i = 0; i < heap->buckets->len; i++) {
        struct go_bucket *bucket = bucket_at(heap, i);

        if (!bucket->stack && (bucket->allocations > bucket->stored || live_samples(bucket) > 0))
            has_names &= name_stack(heap, bucket);
    }
    if (!has_names)
        symbolizer_hurry(heap->shared->symbolizer);
    return has_names;
}

/* The objects that one sample stands for. An object is sampled with probability 1 - e^(-size/rate).
 */
static double objects_per_sample(const struct go_heap *heap, const struct go_bucket *bucket)
{
    if (heap->rate_bytes <= 1 || !bucket->size_bytes)
        return 1;
    return -1 / expm1(-(double)bucket->size_bytes / (double)heap->rate_bytes);
}

void go_heap_read(const struct go_heap *heap, struct inuse_reading *reading)
{
    for (guint i = 0; i < heap->buckets->len; i++) {
        const struct go_bucket *bucket = bucket_at(heap, i);
        double count = live_samples(bucket) * objects_per_sample(heap, bucket);

        if (bucket->stack)
            inuse_reading_add(reading, bucket->stack, NULL, count,
                              count * (double)bucket->size_bytes);
    }
}

void go_heap_store_allocations(struct go_heap *heap, struct store_sample pattern,
                               struct store_writer *writer)
{
    for (guint i = 0; i < heap->buckets->len; i++) {
        struct go_bucket *bucket = bucket_at(heap, i);

        if (bucket->allocations <= bucket->stored || (writer && !bucket->stack))
            continue;

        double count =
            (double)(bucket->allocations - bucket->stored) * objects_per_sample(heap, bucket);

        bucket->stored = bucket->allocations;
        if (!writer)
            continue;
        pattern.stack = held_stack_frames(bucket->stack);
        pattern.count = (uint64_t)llround(fmin(count, 0x1p50));
        pattern.amount = (uint64_t)llround(fmin(count * (double)bucket->size_bytes, 0x1p50));
        store_writer_sample(writer, &pattern);
    }
}
