/* Keeps samples by chunks of addresses, and checks each chunk in /proc/PID/pagemap.
 *
 * A sample stands for many pages. Memory that is unmapped and touched again all the time therefore
 * collects samples that stand for far more than it holds, and whose pages are there at most checks.
 * A chunk in which that is seen counts as no more than is resident in it. */
#include "collect/memory/page_table.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "process/mmap_gate.h"
#include "process/procfs.h"

enum {
    CHUNK_SHIFT = 21,
    CHUNK_BYTES = 1 << CHUNK_SHIFT,
    SMALLEST_PAGE_BYTES = 4096,
    CHUNK_SAMPLES = 16,
    MAX_PROCESS_SAMPLES = 4096,
    MAX_SAMPLES = 32768,
    CHUNKS_PER_CHECK = 256
};

/* From Documentation/admin-guide/mm/pagemap.rst. */
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE_OR_SHARED (UINT64_C(1) << 61)

struct page_sample {
    struct held_stack *stack;
    float weight_bytes;
    uint32_t offset; /* in its chunk */
};

struct page_chunk {
    uint32_t count;
    uint32_t resident_bytes; /* at its last check; until then, all of it */
    uint32_t checked;        /* the table's round in which that was */
    bool is_reused;
    struct page_sample *samples; /* oldest first */
};

struct page_table {
    struct page_tables *shared;
    GHashTable *chunks; /* by address >> CHUNK_SHIFT */
    size_t samples;
    double least_weight_bytes; /* lighter samples are kept at random, and then weigh this */
    uint32_t round;
    struct mmap_gate gate;
    /* During a check: */
    int pagemap;
    size_t checks_left;
};

struct page_table *page_table_new(struct page_tables *shared)
{
    struct page_table table = {shared, g_hash_table_new_full(NULL, NULL, NULL, g_free), .round = 1};

    return g_memdup2(&table, sizeof(table));
}

static void remove_sample(struct page_table *table, struct page_chunk *chunk, uint32_t index)
{
    stack_table_release(table->shared->stacks, chunk->samples[index].stack);
    memmove(chunk->samples + index, chunk->samples + index + 1,
            (--chunk->count - index) * sizeof(*chunk->samples));
    if (!chunk->count)
        g_clear_pointer(&chunk->samples, g_free);
    table->samples--;
    table->shared->samples--;
}

static void empty_chunk(void *key, void *value, void *table)
{
    struct page_chunk *chunk = value;

    while (chunk->count)
        remove_sample(table, chunk, chunk->count - 1);
}

void page_table_free(struct page_table *table)
{
    g_hash_table_foreach(table->chunks, empty_chunk, table);
    g_hash_table_unref(table->chunks);
    mmap_gate_clear(&table->gate);
    g_free(table);
}

/* Returns the weight that a sample is kept with, or 0. Totals stay unbiased. */
static float draw(struct page_table *table, double weight_bytes)
{
    if (weight_bytes >= table->least_weight_bytes)
        return weight_bytes;
    if (g_random_double() * table->least_weight_bytes < weight_bytes)
        return table->least_weight_bytes;
    table->shared->overflows++;
    return 0;
}

static gboolean thin_chunk(void *key, void *value, void *table)
{
    struct page_chunk *chunk = value;

    for (uint32_t i = chunk->count; i-- > 0;) {
        chunk->samples[i].weight_bytes = draw(table, chunk->samples[i].weight_bytes);
        if (chunk->samples[i].weight_bytes == 0)
            remove_sample(table, chunk, i);
    }
    return chunk->count == 0;
}

/* When the host's bound is reached, the larger tables make room. */
static bool is_full(const struct page_table *table)
{
    return table->samples >= (table->shared->samples < MAX_SAMPLES ? MAX_PROCESS_SAMPLES : 64);
}

void page_table_add(struct page_table *table, uint64_t address, struct store_stack stack,
                    uint64_t weight_bytes)
{
    while (is_full(table)) {
        table->least_weight_bytes = MAX(2 * table->least_weight_bytes, CHUNK_BYTES / 4.0);
        g_hash_table_foreach_remove(table->chunks, thin_chunk, table);
    }

    struct page_sample sample = {NULL, draw(table, weight_bytes), address % CHUNK_BYTES};
    struct page_chunk *chunk = g_hash_table_lookup(table->chunks, (void *)(address >> CHUNK_SHIFT));

    if (sample.weight_bytes == 0)
        return;
    if (!chunk) {
        chunk = g_new0(struct page_chunk, 1);
        g_hash_table_insert(table->chunks, (void *)(address >> CHUNK_SHIFT), chunk);
    }
    for (uint32_t i = chunk->count; i-- > 0;) {
        if (chunk->samples[i].offset == sample.offset ||
            (i == 0 && chunk->count == CHUNK_SAMPLES)) {
            remove_sample(table, chunk, i);
            chunk->is_reused = true;
        }
    }
    sample.stack = stack_table_hold(table->shared->stacks, stack);
    chunk->samples = g_renew(struct page_sample, chunk->samples, chunk->count + 1);
    chunk->samples[chunk->count++] = sample;
    chunk->resident_bytes = CHUNK_BYTES;
    chunk->checked = 0;
    table->samples++;
    table->shared->samples++;
}

static bool is_kept(uint64_t entry)
{
    return entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) && !(entry & PAGEMAP_FILE_OR_SHARED);
}

static gboolean check_chunk(void *key, void *value, void *data)
{
    struct page_chunk *chunk = value;
    struct page_table *table = data;
    uint64_t entries[CHUNK_BYTES / SMALLEST_PAGE_BYTES];
    size_t page_bytes = (size_t)getpagesize();
    size_t size_bytes = CHUNK_BYTES / page_bytes * sizeof(*entries);

    if (chunk->checked == table->round || !table->checks_left)
        return false;
    table->checks_left--;
    if (pread(table->pagemap, entries, size_bytes, (off_t)((uintptr_t)key * size_bytes)) !=
        (ssize_t)size_bytes)
        return false;
    chunk->checked = table->round;
    chunk->resident_bytes = 0;
    for (size_t i = 0; i < CHUNK_BYTES / page_bytes; i++)
        chunk->resident_bytes += is_kept(entries[i]) ? page_bytes : 0;
    for (uint32_t i = chunk->count; i-- > 0;) {
        if (!is_kept(entries[chunk->samples[i].offset / page_bytes])) {
            remove_sample(table, chunk, i);
            chunk->is_reused = true;
        }
    }
    return chunk->count == 0;
}

void page_table_check(struct page_table *table, pid_t pid)
{
    AUTO_FD pagemap = table->samples && mmap_gate_pass(&table->gate, pid)
                          ? procfs_open(procfs_live_thread(pid), "pagemap", O_RDONLY)
                          : -1;

    if (pagemap < 0)
        return;
    table->pagemap = pagemap;
    table->checks_left = CHUNKS_PER_CHECK;
    g_hash_table_foreach_remove(table->chunks, check_chunk, table);
    table->round += table->checks_left > 0;
}

/* Returns what a chunk counts as, and sets what its samples add up to. Chance puts some more
 * samples in one chunk than in the next, which is no sign of reuse. */
static double chunk_bytes(const struct page_chunk *chunk, double *sampled_bytes)
{
    double heaviest_bytes = 0;

    *sampled_bytes = 0;
    for (uint32_t i = 0; i < chunk->count; i++) {
        *sampled_bytes += chunk->samples[i].weight_bytes;
        heaviest_bytes = MAX(heaviest_bytes, chunk->samples[i].weight_bytes);
    }
    return chunk->is_reused || *sampled_bytes - heaviest_bytes > 2.0 * chunk->resident_bytes
               ? MIN(*sampled_bytes, chunk->resident_bytes)
               : *sampled_bytes;
}

void page_table_read(const struct page_table *table, uint64_t anonymous_bytes,
                     struct inuse_reading *reading)
{
    g_autoptr(GList) chunks = g_hash_table_get_values(table->chunks);
    double page_bytes = getpagesize();
    double total_bytes = 0;
    double sampled_bytes;

    for (const GList *link = chunks; link; link = link->next)
        total_bytes += chunk_bytes(link->data, &sampled_bytes);

    double fit =
        anonymous_bytes && total_bytes > anonymous_bytes ? anonymous_bytes / total_bytes : 1;

    for (const GList *link = chunks; link; link = link->next) {
        const struct page_chunk *chunk = link->data;
        double scale = fit * chunk_bytes(chunk, &sampled_bytes);

        for (uint32_t i = 0; i < chunk->count; i++) {
            double bytes = scale * chunk->samples[i].weight_bytes / sampled_bytes;

            inuse_reading_add(reading, chunk->samples[i].stack, NULL, bytes / page_bytes, bytes);
        }
    }
    inuse_reading_add_marker(reading, FRAME_NAME_NOT_ATTRIBUTED, NULL,
                             (anonymous_bytes - total_bytes) / page_bytes,
                             anonymous_bytes - total_bytes);
}
