/* Which threads are blocked now, and who woke those that were. */
#include "view/common/ranking.h"
#include "view/stack_cache.h"

struct wait_table {
    const struct answer *answer;
    struct stack_cache *stacks;
    struct ranking *rows;
    double total_ns;
    double count;
};

struct wakeup_row {
    struct ranked ranked; /* weighs the time waited */
    struct stored_wakeup wakeup;
    json_t *stack;
    json_t *waker_stack;
    uint64_t count;
};

static json_t *describe_side(const struct stored_thread *thread, json_t *stack)
{
    json_t *json = json_thread(thread);
    json_object_set(json, "stack", stack);
    return json;
}

static const char *name_of(const struct stored_thread *thread)
{
    return thread->process ? thread->name : "";
}

/* Threads of one name, or of one pool, share a row: its tid is then 0. */
static struct row_key wakeup_key(const struct stored_wakeup *wakeup, const json_t *stack,
                                 const json_t *waker_stack, const char *names)
{
    uint64_t waker = wakeup->waker.process ? wakeup->waker.process->id : 0;
    return (struct row_key){{wakeup->thread.process->id, (uintptr_t)stack, waker,
                             (uintptr_t)waker_stack, wakeup->context, wakeup->reason},
                            names};
}

static void add_wakeup(void *context, const struct stored_wakeup *wakeup)
{
    struct wait_table *table = context;
    const struct selection *selection = table->answer->selection;
    if (selection->reasons && !(selection->reasons & 1U << wakeup->reason))
        return;
    stack_cache_weigh(table->stacks, wakeup->stack, (double)wakeup->waited_ns);
    if (!stack_cache_selects(table->stacks, &wakeup->thread, wakeup->stack))
        return;

    json_t *stack = stack_cache_labels(table->stacks, wakeup->stack);
    json_t *waker_stack = stack_cache_labels(table->stacks, wakeup->waker_stack);
    g_autofree char *name = selection_thread_label(selection, wakeup->thread.name);
    g_autofree char *waker_name = selection_thread_label(selection, name_of(&wakeup->waker));
    g_autofree char *names = g_strconcat(name, "\n", waker_name, NULL);
    struct wakeup_row *row =
        ranking_row(table->rows, wakeup_key(wakeup, stack, waker_stack, names));
    if (!row->stack)
        *row = (struct wakeup_row){row->ranked, *wakeup, stack, waker_stack};
    if (row->wakeup.thread.tid != wakeup->thread.tid)
        row->wakeup.thread.tid = 0;
    if (row->wakeup.waker.tid != wakeup->waker.tid)
        row->wakeup.waker.tid = 0;
    row->ranked.weight += (double)wakeup->waited_ns;
    row->count += wakeup->count;
    table->total_ns += (double)wakeup->waited_ns;
    table->count += (double)wakeup->count;
}

static json_t *describe_party(const struct selection *selection, struct stored_thread thread,
                              json_t *stack)
{
    g_autofree char *label = selection_thread_label(selection, name_of(&thread));
    if (selection->group == GROUP_POOL && !thread.tid && thread.process)
        thread.name = label;
    return describe_side(&thread, stack);
}

static json_t *describe_wakeup(const void *data, const void *selection)
{
    const struct wakeup_row *row = data;
    const struct stored_wakeup *wakeup = &row->wakeup;
    struct stored_thread named = wakeup->waker;
    if (!named.process)
        named = (struct stored_thread){
            .name = wakeup->context == STORE_WAKER_INTERRUPT ? "[interrupt]" : "[unknown]"};
    json_t *waker = describe_party(selection, named, row->waker_stack);
    json_object_set_new(waker, "interrupt", json_boolean(wakeup->context == STORE_WAKER_INTERRUPT));
    json_object_set_new(waker, "process_name",
                        json_string(named.process ? named.process->about.name : ""));
    return json_pack("{so sI ss so so}", "wait_ns", json_rounded(row->ranked.weight), "count",
                     (json_int_t)row->count, "reason", wait_reason_names[wakeup->reason], "blocked",
                     describe_party(selection, wakeup->thread, row->stack), "waker", waker);
}

int wakers_answer(struct answer *answer, struct error *error)
{
    g_autoptr(StackCache) stacks = stack_cache_new(answer);
    g_autoptr(Ranking) rows = ranking_new(sizeof(struct wakeup_row), NULL);
    struct wait_table table = {answer, stacks, rows};
    int result = store_read_wakeups(answer->reader, &answer->query, add_wakeup, &table, error);
    if (result < 0)
        return result;

    stack_cache_report_quality(stacks, &answer->quality.stacks);
    answer->quality.samples = table.count;
    answer_set(answer, "total_ns", json_rounded(table.total_ns));
    answer_set(answer, "wakers",
               ranking_to_json(rows, answer->limit, describe_wakeup, answer->selection));
    answer_set(answer, "omitted", ranking_omitted(rows, answer->limit));
    return stack_cache_status(stacks, error);
}

struct blocked_row {
    struct ranked ranked; /* weighs the wait's length */
    struct stored_sample wait;
    json_t *stack;
};

static void add_blocked(void *context, const struct stored_sample *wait)
{
    struct wait_table *table = context;
    stack_cache_weigh(table->stacks, wait->stack, (double)(wait->to_ns - wait->from_ns));
    if (!stack_cache_selects(table->stacks, &wait->thread, wait->stack))
        return;
    struct blocked_row *row = ranking_row(
        table->rows, (struct row_key){.numbers = {wait->thread.process->id, wait->thread.tid}});
    row->ranked.weight = (double)(wait->to_ns - wait->from_ns);
    row->wait = *wait;
    row->stack = stack_cache_labels(table->stacks, wait->stack);
}

static json_t *describe_blocked(const void *data, const void *context)
{
    const struct blocked_row *row = data;
    json_t *json = describe_side(&row->wait.thread, row->stack);
    json_object_update_new(json, json_pack("{so so ss ss}", "since", json_time(row->wait.from_ns),
                                           "wait_ns", json_rounded(row->ranked.weight), "state",
                                           wait_state_names[row->wait.state], "reason",
                                           wait_reason_names[row->wait.reason]));
    return json;
}

int blocked_answer(struct answer *answer, struct error *error)
{
    g_autoptr(StackCache) stacks = stack_cache_new(answer);
    g_autoptr(Ranking) rows = ranking_new(sizeof(struct blocked_row), NULL);
    struct wait_table table = {answer, stacks, rows};
    int result = store_read_blocked(answer->reader, &answer->query, add_blocked, &table, error);
    if (result < 0)
        return result;

    stack_cache_report_quality(stacks, &answer->quality.stacks);
    answer_set(answer, "threads", ranking_to_json(rows, answer->limit, describe_blocked, NULL));
    answer_set(answer, "omitted", ranking_omitted(rows, answer->limit));
    return stack_cache_status(stacks, error);
}
