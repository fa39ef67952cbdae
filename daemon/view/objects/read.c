/* Fills a list of objects from a store's waits and holds. */
#include "view/common/own_frames.h"
#include "view/common/stack_cache.h"
#include "view/objects/objects.h"

struct objects_reading {
    struct objects *objects;
    struct stack_cache *stacks;
    struct own_frames *own;
    GHashTable *gils; /* struct object_row, by each process that waited for its GIL */
    GArray *blocked;  /* struct stored_sample */
};

static struct object_user *find_user(struct ranking *users, uint64_t object,
                                     const struct stored_thread *thread,
                                     const struct frame *function, bool by_thread)
{
    struct object_user *user = ranking_row(
        users, (struct row_key){.numbers = {object, function ? g_str_hash(function->name) : 0},
                                .text = by_thread ? thread->name : NULL});
    if (!user->thread.name) {
        user->thread = *thread;
        user->function = function;
    }
    return user;
}

static void add_stall(const struct objects_reading *reading, const struct stored_sample *wait)
{
    const struct stored_process *process = wait->thread.process;
    const struct frame *function = own_frames_find(reading->own, wait->stack);
    struct stall_row *row = ranking_row(
        reading->objects->stalls,
        (struct row_key){{wait->object ? object_id(wait->object, process) : 0, wait->reason,
                          function ? g_str_hash(function->name) : 0, function ? function->line : 0},
                         process->about.name});
    row->process = row->process ?: process;
    row->object = wait->object;
    row->function = function;
    row->reason = wait->reason;
    row->ranked.weight += (double)wait->amount;
    row->count += (double)wait->count;
    row->samples++;
    reading->objects->stalled_ns += (double)wait->amount;
}

static void add_wait(void *context, const struct stored_sample *wait)
{
    const struct objects_reading *reading = context;
    struct objects *objects = reading->objects;
    double wait_ns = (double)wait->amount;
    bool is_idle = wait->purpose == PURPOSE_IDLE;
    if (wait->state == STATE_RUNNABLE ||
        !stack_cache_selects(reading->stacks, &wait->thread, wait->stack))
        return;
    if (wait->purpose == PURPOSE_STALLED)
        add_stall(reading, wait);
    if (wait->reason == REASON_POLL || wait->reason == REASON_NETWORK)
        ranking_row(objects->servers, (struct row_key){.text = wait->thread.process->about.name});
    if (!wait->object)
        return;
    struct object_row *row = objects_row(objects, wait->object, wait->thread.process);
    if (!row->reason || (!is_idle && wait_ns > object_stalled_ns(row))) {
        row->reason = wait->reason;
        row->process = wait->thread.process;
    }
    if (wait->reason == REASON_GIL)
        g_hash_table_insert(reading->gils, (void *)wait->thread.process, row);
    row->wait_ns += wait_ns;
    row->idle_ns += is_idle ? wait_ns : 0;
    row->count += (double)wait->count;
    objects->answer.quality.samples++;
    stack_cache_weigh(reading->stacks, wait->stack, wait_ns);
    find_user(objects->waiters, row->id, &wait->thread, own_frames_find(reading->own, wait->stack),
              false)
        ->ranked.weight += wait_ns;
}

static void add_hold(void *context, const struct stored_wakeup *hold)
{
    const struct objects_reading *reading = context;
    if (!hold->object || !stack_cache_selects(reading->stacks, &hold->thread, hold->stack))
        return;
    struct object_user *holder =
        find_user(reading->objects->holders, object_id(hold->object, hold->thread.process),
                  &hold->waker, own_frames_find(reading->own, hold->waker_stack), true);
    holder->ranked.weight += (double)hold->waited_ns;
    if (!holder->stack)
        holder->stack = stack_text_ref(stack_cache_text(reading->stacks, hold->waker_stack));
}

static void add_gil_hold(void *context, const struct stored_sample *sample)
{
    const struct objects_reading *reading = context;
    const struct object_row *gil = g_hash_table_lookup(reading->gils, sample->thread.process);
    if (!gil || stack_cache_ends_in_kernel(reading->stacks, sample->stack))
        return;
    const struct frame *function = own_frames_find(reading->own, sample->stack);
    struct object_user *holder =
        find_user(reading->objects->holders, gil->id, &sample->thread, function, true);
    holder->ranked.weight += (double)sample->amount;
    if (!holder->stack)
        holder->stack = stack_text_ref(stack_cache_text(reading->stacks, sample->stack));
}

/* A thread lets go of the GIL at its next read or write, which says nothing of what it had it for.
 * But whoever runs outside the kernel nearly always has it. */
static int read_gil_holds(struct objects_reading *reading, struct store_reader *reader,
                          struct error *error)
{
    const struct selection *whole = reading->objects->answer.selection;
    g_autoptr(Selection) running = selection_new(whole->now_ns);
    g_autoptr(GList) processes = g_hash_table_get_keys(reading->gils);
    running->from_ns = whole->from_ns;
    running->to_ns = whole->to_ns;
    for (const GList *link = processes; link; link = link->next)
        g_array_append_vals(running->pids, &((const struct stored_process *)link->data)->about.pid,
                            1);
    return processes ? store_read_samples(reader, &(struct store_query){running}, add_gil_hold,
                                          reading, error)
                     : 0;
}

static void keep_blocked(void *blocked, const struct stored_sample *wait)
{
    g_array_append_vals(blocked, wait, 1);
}

static int longer_first(const void *left, const void *right)
{
    const struct stored_sample *first = left;
    const struct stored_sample *second = right;
    return (first->from_ns > second->from_ns) - (first->from_ns < second->from_ns);
}

/* A holder that has not let go has woken nobody. It counts from when the lock's first waiter came.
 */
static void add_present_holds(const struct objects_reading *reading)
{
    GArray *blocked = reading->blocked;
    int64_t from_ns = reading->objects->answer.selection->from_ns;
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    g_array_sort(blocked, longer_first);
    for (guint i = 0; i < blocked->len; i++) {
        struct stored_sample *wait = &g_array_index(blocked, struct stored_sample, i);
        g_hash_table_insert(by_tid, GUINT_TO_POINTER(wait->thread.tid), wait);
    }
    for (guint i = 0; i < blocked->len; i++) {
        const struct stored_sample *wait = &g_array_index(blocked, struct stored_sample, i);
        if (!wait->holder.tid || !wait->object ||
            !g_hash_table_add(counted, (void *)(wait->lock + wait->holder.tid)))
            continue;
        const struct stored_sample *own =
            wait->is_held_by_process
                ? NULL
                : g_hash_table_lookup(by_tid, GUINT_TO_POINTER(wait->holder.tid));
        struct object_user *holder =
            find_user(reading->objects->holders, object_id(wait->object, wait->thread.process),
                      own ? &own->thread : &wait->holder,
                      own ? own_frames_find(reading->own, own->stack) : NULL, true);
        holder->ranked.weight += (double)(wait->to_ns - MAX(wait->from_ns, from_ns));
        if (own && !holder->stack)
            holder->stack = stack_text_ref(stack_cache_text(reading->stacks, own->stack));
    }
}

int objects_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct objects *objects = answer;
    struct store_reader *reader = source->reader;
    struct selection waits = *objects->answer.selection;
    const struct store_query query = {&waits};
    waits.kind = KIND_OFFCPU;
    g_autoptr(StackCache) stacks = stack_cache_new(reader, &waits);
    g_autoptr(OwnFrames) own = own_frames_new(reader);
    g_autoptr(GArray) blocked = g_array_new(false, false, sizeof(struct stored_sample));
    g_autoptr(GHashTable) gils = g_hash_table_new(NULL, NULL);
    struct objects_reading reading = {objects, stacks, own, gils, blocked};

    answer_charge_rows(answer, source, objects->rows, 0,
                       ANSWER_JSON_ROW_BYTES + 2 * ANSWER_JSON_STACK_BYTES);
    answer_charge_rows(answer, source, objects->stalls, 0, 0);
    answer_charge_rows(answer, source, objects->waiters, 0, 0);
    answer_charge_rows(answer, source, objects->holders, 0, 0);
    int result = store_read_samples(reader, &query, add_wait, &reading, error);
    result = result ?: store_read_holds(reader, &query, add_hold, &reading, error);
    result = result ?: read_gil_holds(&reading, reader, error);
    /* A holder may be idle, or wait on something else. */
    waits.object = NULL;
    waits.reasons = waits.states = 0;
    waits.hide_idle = false;
    result = result ?: store_read_blocked(reader, &query, keep_blocked, blocked, error);
    if (result < 0)
        return result;
    add_present_holds(&reading);
    stack_cache_report_quality(stacks, &objects->answer.quality.stacks);
    return stack_cache_status(stacks, error) ?: objects_follow_chains(objects, reader, error);
}
