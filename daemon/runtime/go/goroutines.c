/* Draws from the slice of all goroutines, and follows the frame pointers of those that wait. The
 * names are those of the runtime's runtime2.go. */
#include "runtime/go/goroutines.h"

#include "bpf/walk/labels.h"
#include "runtime/common/peek.h"
#include "runtime/common/strata.h"

enum {
    FIRST_MINOR_WITH_LABEL_SLICE = 24,
    G_MAX_WORDS = 128,
    G_STACK_HIGH = 1,
    STATUS_WAITING = 4,
    STATUS_LEAKED =
        10, /* from Go 1.26: it waits, and the collector has found that it always will */
    STATUS_SCANNED = 0x1000,
    MAIN_GOROUTINE_ID = 1,
    MAX_GOROUTINES = 1 << 30,
    WINDOW_WORDS = 512,
};

/* Indexes of words in a g. */
enum g_field {
    G_M,
    G_SCHED, /* begins with the stack pointer and the PC, and ends with the frame pointer */
    G_AFTER_SCHED,
    G_STATUS,
    G_ID,
    G_CREATOR,
    G_LABELS, /* the last that is read */
    G_FIELDS,
};

static const char *const field_symbols[G_FIELDS] = {
    "go:g.m",    "go:g.sched", "go:g.syscallsp", "go:g.atomicstatus",
    "go:g.goid", "go:g.gopc",  "go:g.labels",
};

struct goroutines {
    const struct process_memory *memory;
    uint64_t all; /* the address of runtime.allgs */
    uint64_t fields[G_FIELDS];
    bool labels_are_map;
    struct strata strata;
};

/* What stays the same for as long as a goroutine is parked. */
struct parked_g {
    uint64_t id;
    uint64_t sp, pc, fp;
    uint64_t stack_high;
    uint64_t creator;
    uint64_t labels;
};

/* A piece of a process's memory, for reads that lie close together. */
struct word_window {
    uint64_t start;
    size_t count;
    uint64_t words[WINDOW_WORDS];
};

struct go_slice {
    uint64_t array;
    uint64_t length;
    uint64_t capacity;
};

static bool read_slice(const struct goroutines *goroutines, struct go_slice *out)
{
    return !process_memory_read(goroutines->memory, goroutines->all, out, sizeof(*out)) &&
           out->length && out->length <= out->capacity && out->capacity < MAX_GOROUTINES;
}

static bool has_main_first(const struct goroutines *goroutines)
{
    struct go_slice all;

    return read_slice(goroutines, &all) &&
           peek_word(goroutines->memory, peek_word(goroutines->memory, all.array) +
                                             8 * goroutines->fields[G_ID]) == MAIN_GOROUTINE_ID;
}

/* The value of one of GO_SYMBOLS that is no address, or 0. */
static uint64_t number_of(const struct runtime_target *file, const char *name)
{
    uint64_t address = runtime_symbol(file, name);

    return address ? address - file->bias : 0;
}

static bool read_fields(const struct runtime_target *file, uint64_t fields[G_FIELDS])
{
    for (size_t i = 0; i < G_FIELDS; i++) {
        uint64_t offset = number_of(file, field_symbols[i]);

        fields[i] = offset / 8;
        if (offset % 8 || fields[i] >= G_MAX_WORDS || fields[i] <= (i ? fields[i - 1] : 0))
            return false;
    }
    return true;
}

static int open_goroutines(const struct task_target *target, void **state, struct error *error)
{
    const struct runtime_target *file = &target->file;
    struct goroutines found = {file->memory};

    if (!file->symbol_count)
        return -ENOENT;
    if (!read_fields(file, found.fields) || !runtime_symbol(file, "go:allgs"))
        return error_set(error, -ENOTSUP,
                         "its goroutines and their labels cannot be read: that takes a 64-bit "
                         "program of Go 1.18 or later");
    found.labels_are_map = number_of(file, "go:minor") < FIRST_MINOR_WITH_LABEL_SLICE;
    for (size_t i = 0; i < file->symbol_count; i++) {
        found.all = file->symbols[i].address + file->bias;
        if (g_str_equal(file->symbols[i].name, "go:allgs") && has_main_first(&found)) {
            *state = g_memdup2(&found, sizeof(found));
            return 0;
        }
    }
    return -ENOENT;
}

/* One that waits but has a thread is working for the garbage collector. */
static bool read_parked(const struct goroutines *goroutines, uint64_t g, struct parked_g *out)
{
    const uint64_t *fields = goroutines->fields;
    uint64_t words[G_MAX_WORDS];

    if (process_memory_read(goroutines->memory, g, words, 8 * (fields[G_LABELS] + 1)))
        return false;

    uint32_t status = (uint32_t)words[fields[G_STATUS]] & ~STATUS_SCANNED;

    *out = (struct parked_g){
        .id = words[fields[G_ID]],
        .sp = words[fields[G_SCHED]],
        .pc = words[fields[G_SCHED] + 1],
        .fp = words[fields[G_AFTER_SCHED] - 1],
        .stack_high = words[G_STACK_HIGH],
        .creator = words[fields[G_CREATOR]],
        .labels = words[fields[G_LABELS]],
    };
    return (status == STATUS_WAITING || status == STATUS_LEAKED) && !words[fields[G_M]];
}

/* Returns the `count` words at `address`, or NULL. It reads ahead, but not past `end`. */
static const uint64_t *window_read(struct word_window *window, const struct process_memory *memory,
                                   uint64_t address, size_t count, uint64_t end)
{
    if (address % 8 || address > end || (end - address) / 8 < count)
        return NULL;
    if (address < window->start || (address - window->start) / 8 + count > window->count) {
        window->start = address;
        window->count = MIN((end - address) / 8, WINDOW_WORDS);
        if (process_memory_read(memory, address, window->words, 8 * window->count))
            window->count = 0;
    }
    return window->count ? &window->words[(address - window->start) / 8] : NULL;
}

/* A frame's record is its caller's frame pointer and its return address. The outermost has no
 * caller. A call from C leads off the goroutine's stack. */
static enum walk_result walk_frames(const struct goroutines *goroutines, const struct parked_g *g,
                                    struct walk *walk)
{
    struct word_window window;
    uint64_t floor = g->sp - 8;

    window.start = window.count = 0;
    walk_emit_native(walk, g->pc - 1);
    for (uint64_t fp = g->fp; fp;) {
        const uint64_t *record =
            fp >= floor ? window_read(&window, goroutines->memory, fp, 2, g->stack_high) : NULL;

        if (!record)
            return WALK_INCOMPLETE;
        if (!walk_emit_native(walk, record[1] - 1))
            return WALK_TRUNCATED;
        floor = fp + 16;
        fp = record[0];
    }
    if (g->id != MAIN_GOROUTINE_ID && g->creator)
        walk_emit_native(walk, g->creator - 1);
    return WALK_COMPLETE;
}

static bool add_labels(const struct goroutines *goroutines, uint64_t labels, struct walk *walk)
{
    labels_begin(walk);
    labels_open_list(walk, NULL, labels,
                     goroutines->labels_are_map ? LABELS_GO_MAP : LABELS_GO_SLICE);
    for (size_t i = 0; i < LABEL_MAX_SLOTS && !labels_take_slot(walk, NULL, i); i++)
        continue;
    return labels_end(walk);
}

static void sample_one(const struct goroutines *goroutines, uint64_t g, struct task_round *round)
{
    struct parked_g before;
    struct parked_g after;

    if (!read_parked(goroutines, g, &before))
        return;
    task_round_begin_stack(round);

    enum walk_result result = walk_frames(goroutines, &before, round->walk);
    bool has_labels = round->wants_labels && add_labels(goroutines, before.labels, round->walk);

    if (read_parked(goroutines, g, &after) && !memcmp(&before, &after, sizeof(before)))
        round->add(round, result, has_labels);
    else
        round->moved++;
}

struct slot_reading {
    const struct goroutines *goroutines;
    struct go_slice all;
    struct word_window window;
};

static void sample_slot(void *context, uint64_t index, struct task_round *round)
{
    struct slot_reading *reading = context;
    const uint64_t *g =
        window_read(&reading->window, reading->goroutines->memory, reading->all.array + 8 * index,
                    1, reading->all.array + 8 * reading->all.length);

    if (g && *g)
        sample_one(reading->goroutines, *g, round);
}

/* The slice only grows. It also has the goroutines that have ended, until they are used again. */
static int sample(void *state, struct task_round *round)
{
    struct goroutines *goroutines = state;
    struct slot_reading reading = {goroutines};

    if (!read_slice(goroutines, &reading.all))
        return -EAGAIN;
    strata_draw(&goroutines->strata, round, reading.all.length, sample_slot, &reading);
    return 0;
}

static void locate_labels(const void *state, struct label_source *source)
{
    const struct goroutines *goroutines = state;

    source->go_offset = 8 * goroutines->fields[G_LABELS];
    source->go_is_map = goroutines->labels_are_map;
}

const struct task_reader goroutine_reader = {
    .name = "goroutines",
    .symbols = (const char *const[]){GO_SYMBOLS, NULL},
    .open = open_goroutines,
    .sample = sample,
    .describe = goroutine_describe,
    .locate_labels = locate_labels,
    .close = g_free,
};
