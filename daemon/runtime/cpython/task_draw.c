/* Draws tasks from asyncio's set or lists. A task is read right after it was listed where that can
 * be done, or brief ones would have ended by then more often than others. */
#include "runtime/common/peek.h"
#include "runtime/cpython/task_registry.h"

enum {
    TASKS_PER_RUN = 8,
    MAX_RUN_SLOTS = 256,
    MAX_THREADS = 4096,
    MAX_LISTED_TASKS = 1 << 20,
    MAX_PAGE_READS = 1 << 15, /* in a round */
    MAX_REPAIRS = 64,
    PAGE_WORDS = 512,
    CACHED_PAGES = 32,
};

/* A PySetObject, after its header. */
struct python_set {
    uint64_t filled;
    uint64_t used;
    uint64_t mask;
    uint64_t table;
};

struct python_set_slot {
    uint64_t key;
    int64_t hash; /* -1 if the key was deleted */
};

struct list_node {
    uint64_t next;
    uint64_t previous;
};

/* Tasks lie side by side, so a list takes far fewer pages than it has nodes. */
struct list_reading {
    const struct process_memory *memory;
    GArray *nodes;
    unsigned repairs;
    unsigned page_reads;
    uint64_t pages[CACHED_PAGES];
    uint64_t words[CACHED_PAGES][PAGE_WORDS];
};

static bool read_set(const struct task_registry *registry, struct python_set *out)
{
    return !process_memory_read(registry->memory, registry->set + registry->layout.object_header,
                                out, sizeof(*out)) &&
           out->used <= out->mask && out->mask < UINT32_MAX;
}

/* Returns how many tasks the slots have. */
static uint64_t visit_run(struct task_registry *registry, uint64_t first, uint64_t count,
                          struct task_round *round, task_registry_visitor *visit)
{
    struct python_set_slot slots[MAX_RUN_SLOTS];
    struct python_set set;
    uint64_t seen = 0;

    /* The table is made anew whenever it is full of deleted keys. */
    if (!read_set(registry, &set) || first + count > set.mask + 1 ||
        process_memory_read(registry->memory, set.table + first * sizeof(*slots), slots,
                            count * sizeof(*slots)))
        return 0;
    for (uint64_t i = 0; i < count; i++) {
        if (!slots[i].key || slots[i].hash == -1)
            continue;
        seen++;
        visit(registry, peek_word(registry->memory, slots[i].key + registry->layout.object_header),
              round);
    }
    return seen;
}

static int draw_from_set(struct task_registry *registry, struct task_round *round,
                         task_registry_visitor *visit)
{
    struct python_set set;
    uint64_t run_slots = TASKS_PER_RUN;
    uint64_t seen = 0;

    if (!read_set(registry, &set))
        return -EAGAIN;
    while (run_slots < MAX_RUN_SLOTS && 2 * run_slots * set.used <= TASKS_PER_RUN * set.mask)
        run_slots *= 2;
    run_slots = MIN(run_slots, set.mask + 1);

    uint64_t runs = (set.mask + 1) / run_slots;
    uint64_t count = set.used ? MIN(runs, runs * round->wanted / set.used + 1) : 0;

    count = MIN(count, round->wanted);
    for (uint64_t i = 0; i < count; i++)
        seen += visit_run(registry, run_slots * task_round_pick(round, i, count, runs), run_slots,
                          round, visit);
    if (count < runs && seen)
        round->scale = (double)set.used / (double)seen;
    return 0;
}

static uint64_t read_word(struct list_reading *reading, uint64_t address)
{
    uint64_t page = address / 8 / PAGE_WORDS;
    size_t slot = page % CACHED_PAGES;

    if (reading->pages[slot] != page) {
        reading->page_reads++;
        reading->pages[slot] = process_memory_read(reading->memory, page * 8 * PAGE_WORDS,
                                                   reading->words[slot], sizeof(*reading->words))
                                   ? 0
                                   : page;
    }
    return page && reading->pages[slot] == page ? reading->words[slot][address / 8 % PAGE_WORDS]
                                                : 0;
}

/* The list is a ring that changes meanwhile, and a node that leaves it is cleared. Where a node
 * does not point back, this reads afresh, from the last node that is still in the list. */
static bool read_list(struct list_reading *reading, uint64_t head)
{
    GArray *nodes = reading->nodes;
    guint first = nodes->len;

    while (nodes->len < MAX_LISTED_TASKS && reading->page_reads < MAX_PAGE_READS) {
        uint64_t last = nodes->len > first ? g_array_index(nodes, uint64_t, nodes->len - 1) : head;
        uint64_t next = read_word(reading, last + offsetof(struct list_node, next));

        if (next == head || (!next && last == head))
            return true;
        if (next && read_word(reading, next + offsetof(struct list_node, previous)) == last) {
            g_array_append_val(nodes, next);
            continue;
        }
        if (++reading->repairs > MAX_REPAIRS)
            return false;
        memset(reading->pages, 0, sizeof(reading->pages));
        while (nodes->len > first && reading->page_reads < MAX_PAGE_READS &&
               !read_word(reading, g_array_index(nodes, uint64_t, nodes->len - 1)))
            g_array_set_size(nodes, nodes->len - 1);
    }
    return false;
}

struct node_visit {
    struct task_registry *registry;
    const GArray *nodes;
    task_registry_visitor *visit;
};

static void visit_node(void *context, uint64_t index, struct task_round *round)
{
    const struct node_visit *at = context;

    at->visit(at->registry, g_array_index(at->nodes, uint64_t, index) - at->registry->task_node,
              round);
}

/* A list has the youngest last, so those are visited first. */
static int draw_from_lists(struct task_registry *registry, struct task_round *round,
                           task_registry_visitor *visit)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autofree struct list_reading *reading = g_new(struct list_reading, 1);
    uint64_t thread =
        peek_word(registry->memory, registry->interpreter + registry->layout.interpreter_threads);

    reading->memory = registry->memory;
    reading->nodes = nodes;
    reading->repairs = reading->page_reads = 0;
    memset(reading->pages, 0, sizeof(reading->pages));
    if (!read_list(reading, registry->interpreter + registry->interpreter_list))
        return -EAGAIN;
    for (int i = 0; thread && i < MAX_THREADS; i++) {
        if (!read_list(reading, thread + registry->thread_list))
            return -EAGAIN;
        thread = read_word(reading, thread + CPYTHON_THREAD_NEXT);
    }
    strata_draw(&registry->strata, round, nodes->len, visit_node,
                &(struct node_visit){registry, nodes, visit});
    return 0;
}

int task_registry_draw(struct task_registry *registry, struct task_round *round,
                       task_registry_visitor *visit)
{
    return registry->set ? draw_from_set(registry, round, visit)
                         : draw_from_lists(registry, round, visit);
}
