/* Follows a stall across threads and processes. The next link is whoever ended the waits on an
 * object, or held it. The step is the largest part of their time, and if that is a wait on another
 * object the chain goes on. All their work in the range counts, not only that for these waits. */
#include "base/clock.h"
#include "format/figures.h"
#include "view/common/own_frames.h"
#include "view/common/stack_cache.h"
#include "view/objects/objects.h"

#define MIN_STALLED_NS (100.0 * NS_PER_MS)
#define MIN_LINK_SHARE 0.1
#define MIN_EXPLAINED_SHARE 0.25

enum {
    FOLLOWED_OBJECTS = 3,
    MAX_LINKED_PROCESSES = 500,
};

/* Threads of one name, in one process. */
struct chain_link {
    struct ranked ranked;
    const struct stored_process *process;
    const struct frame *function; /* in which they let go of a lock */
};

struct activity_row {
    struct ranked ranked;
    struct chain_step step;
    double heaviest_ns; /* of the rows that `step.function` was chosen from */
};

struct chain_reading {
    struct store_reader *reader;
    const struct selection *whole;
    struct own_frames *own;
    struct object_row *row;
    struct ranking *links;      /* those who waited on `object`; NULL for the selected threads */
    struct ranking *next_links; /* those who ended their waits */
    const struct wait_object *object;
    double wait_ns; /* on it */

    /* Of one pass over the links' samples. */
    struct ranking *activities;
    struct stack_cache *stacks;
    bool takes_sleeps;
    double total_ns;
};

static struct row_key link_key(const struct stored_thread *thread)
{
    return (struct row_key){.numbers = {(uintptr_t)thread->process}, .text = thread->name};
}

static bool is_linked(const struct chain_reading *reading, const struct stored_thread *thread)
{
    return !reading->links || ranking_find(reading->links, link_key(thread));
}

static void add_link(void *context, const struct stored_wakeup *wakeup)
{
    struct chain_reading *reading = context;
    if (wakeup->object != reading->object || !wakeup->waker.process ||
        wakeup->purpose != PURPOSE_STALLED || !is_linked(reading, &wakeup->thread))
        return;
    struct chain_link *link = ranking_row(reading->next_links, link_key(&wakeup->waker));
    if ((double)wakeup->waited_ns >= link->ranked.weight / 2)
        link->function = own_frames_find(reading->own, wakeup->waker_stack);
    link->process = wakeup->waker.process;
    link->ranked.weight += (double)wakeup->waited_ns;
}

/* Leaves out the links that account for little, such as a lock's brief holders. */
static struct ranking *main_links(struct ranking *all)
{
    struct ranking *kept = ranking_new(sizeof(struct chain_link), NULL);
    const GPtrArray *links = ranking_sorted(all);
    for (guint i = 0; i < MIN(links->len, MAX_LINKED_PROCESSES); i++) {
        const struct chain_link *link = links->pdata[i];
        if (link->ranked.weight < MIN_LINK_SHARE * ((struct ranked *)links->pdata[0])->weight)
            break;
        struct chain_link *copy = ranking_row(kept, link->ranked.key);
        copy->ranked.weight = link->ranked.weight;
        copy->process = link->process;
        copy->function = link->function;
    }
    return kept;
}

static struct selection *select_links(const struct chain_reading *reading)
{
    struct selection *selection = selection_new(reading->whole->now_ns);
    const GPtrArray *links = ranking_rows(reading->links);
    selection->from_ns = reading->whole->from_ns;
    selection->to_ns = reading->whole->to_ns;
    selection->kind = KIND_WALL;
    for (guint i = 0; i < links->len; i++)
        g_array_append_vals(selection->pids,
                            &((struct chain_link *)links->pdata[i])->process->about.pid, 1);
    return selection;
}

/* Returns whether anybody on this host is known to have ended the waits. */
static bool advance_links(struct chain_reading *reading)
{
    g_autoptr(Selection) linked = reading->links ? select_links(reading) : NULL;
    g_autoptr(Ranking) all = reading->next_links = ranking_new(sizeof(struct chain_link), NULL);
    (reading->object->type == OBJECT_LOCK ? store_read_holds : store_read_wakeups)(
        reading->reader, &(struct store_query){linked ?: reading->whole}, add_link, reading, NULL);
    g_clear_pointer(&reading->links, ranking_free);
    reading->links = main_links(all);
    reading->next_links = NULL;
    return ranking_rows(reading->links)->len > 0;
}

static bool is_in_chain(const struct object_row *row, const struct wait_object *object)
{
    for (size_t i = 0; i < row->chain_length; i++)
        if (row->chain[i].object == object)
            return true;
    return object == row->object;
}

static void add_activity(void *context, const struct stored_sample *sample)
{
    struct chain_reading *reading = context;
    bool is_sleep = sample->reason == REASON_SLEEP && reading->takes_sleeps;
    if (!is_linked(reading, &sample->thread) || (sample->purpose == PURPOSE_IDLE && !is_sleep) ||
        (sample->object && is_in_chain(reading->row, sample->object)) ||
        !stack_cache_selects(reading->stacks, &sample->thread, sample->stack))
        return;
    struct activity_row *row = ranking_row(
        reading->activities, (struct row_key){.numbers = {(uintptr_t)sample->object,
                                                          sample->object ? 0 : sample->reason}});
    double amount_ns = (double)sample->amount;
    /* Each row takes the place of those before it by its weight: a weighted majority vote. */
    const struct frame *function = own_frames_find(reading->own, sample->stack);
    bool agrees =
        function == row->step.function ||
        (function && row->step.function && g_str_equal(function->name, row->step.function->name));
    row->heaviest_ns += agrees ? amount_ns : -amount_ns;
    if (!row->step.process || row->heaviest_ns < 0) {
        row->step =
            (struct chain_step){sample->thread.process, sample->object, sample->reason, function};
        row->heaviest_ns = ABS(row->heaviest_ns);
    }
    row->ranked.weight += amount_ns;
    reading->total_ns += amount_ns;
}

/* Adds a step if the links' largest activity is enough to explain the waits on them. With `within`,
 * only what they did in that function counts. */
static bool try_step(struct chain_reading *reading, const struct frame *within, bool takes_sleeps)
{
    g_autoptr(Selection) selection = select_links(reading);
    g_autofree char *pattern = within ? g_regex_escape_string(within->name, -1) : NULL;
    if (within && selection_set(selection, "match", pattern, NULL) < 0)
        return false;
    g_autoptr(StackCache) stacks = reading->stacks = stack_cache_new(reading->reader, selection);
    g_autoptr(Ranking) activities = reading->activities =
        ranking_new(sizeof(struct activity_row), NULL);
    reading->takes_sleeps = takes_sleeps;
    reading->total_ns = 0;
    store_read_samples(reading->reader, &(struct store_query){selection}, add_activity, reading,
                       NULL);
    reading->stacks = NULL;
    reading->activities = NULL;

    const GPtrArray *rows = ranking_sorted(activities);
    const struct activity_row *top = rows->len ? rows->pdata[0] : NULL;
    if (!top || reading->total_ns < MIN_EXPLAINED_SHARE * reading->wait_ns)
        return false;
    struct chain_step *step = &reading->row->chain[reading->row->chain_length++];
    *step = top->step;
    step->share = top->ranked.weight / reading->total_ns;
    reading->object = step->object;
    reading->wait_ns = MIN(reading->wait_ns, top->ranked.weight);
    return true;
}

/* A sleep is idle unless it is in the function that holds a lock, or all else explains too little.
 */
static bool add_step(struct chain_reading *reading)
{
    const struct chain_link *first = ranking_rows(reading->links)->pdata[0];
    bool is_lock = reading->object->type == OBJECT_LOCK;
    return (is_lock && first->function && try_step(reading, first->function, true)) ||
           try_step(reading, NULL, false) || (!is_lock && try_step(reading, NULL, true));
}

static bool leads_on(const struct wait_object *object, enum wait_reason reason)
{
    return object && object->type != OBJECT_FILE && reason != REASON_GIL;
}

static void follow(struct chain_reading *reading)
{
    struct object_row *row = reading->row;
    enum wait_reason reason = row->reason;
    while (row->chain_length < OBJECT_CHAIN_STEPS && leads_on(reading->object, reason) &&
           advance_links(reading) && add_step(reading))
        reason = row->chain[row->chain_length - 1].reason;
    g_clear_pointer(&reading->links, ranking_free);
}

int objects_follow_chains(struct objects *objects, struct store_reader *reader, struct error *error)
{
    g_autoptr(OwnFrames) own = own_frames_new(reader);
    const GPtrArray *rows = objects_rank(objects);
    double covered_ns = (double)objects->answer.quality.covered_ns;
    for (guint i = 0; i < MIN(rows->len, FOLLOWED_OBJECTS); i++) {
        struct object_row *row = rows->pdata[i];
        double stalled_ns = object_stalled_ns(row);
        /* Many may queue for one who works, so the waits can add up to more than the range. */
        if (stalled_ns >= MIN_STALLED_NS)
            follow(&(struct chain_reading){reader, objects->answer.selection, own, row,
                                           .object = row->object,
                                           .wait_ns = MIN(stalled_ns, covered_ns)});
    }
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    return store_stack_frames(reader, 0, none, error);
}
