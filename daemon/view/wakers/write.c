/* Writes a table of wake-ups as JSON or as text. */
#include "view/common/write.h"
#include "view/wakers/wakers.h"

/* A side that is many processes has no identifiers, and its main threads go by their title. */
static struct stored_thread shown_side(const struct stored_thread *thread, bool is_many)
{
    if (!is_many)
        return *thread;
    bool is_main = g_str_equal(thread->name, thread->process->about.name);
    return (struct stored_thread){.name = is_main ? stored_process_title(thread->process)
                                                  : thread->name};
}

static json_t *describe_side(json_t *json, struct stored_thread shown,
                             const struct stack_text *stack)
{
    json_object_update_new(json, json_thread(&shown));
    return stack_text_add_json(stack, json);
}

static json_t *describe_wakeup(const void *data, const void *context)
{
    const struct wakeup_row *row = data;
    json_t *blocked = describe_side(json_owned_thread(&row->thread),
                                    shown_side(&row->thread, row->many_blocked), row->stack);
    json_t *waker = describe_side(json_waker(&row->waker, row->context == STORE_WAKER_INTERRUPT),
                                  shown_side(&row->waker, row->many_wakers), row->waker_stack);
    return json_pack("{so sI ss so so}", "wait_ns", json_rounded(row->ranked.weight), "count",
                     (json_int_t)row->count, "reason", wait_reason_names[row->reason], "blocked",
                     blocked, "waker", waker);
}

void wakers_add_json(const void *answer, json_t *json)
{
    const struct wakers *wakers = answer;
    uint32_t limit = wakers->answer.limit;
    json_object_set_new(json, "total_ns", json_rounded(wakers->total_ns));
    json_object_set_new(json, "wakers",
                        ranking_to_json(wakers->rows, limit, describe_wakeup, NULL));
    json_object_set_new(json, "omitted", ranking_omitted_json(wakers->rows, limit));
}

static void add_row(struct table *table, const struct wakeup_row *row, double total_ns)
{
    const struct stored_process *waker = row->waker.process;
    table_cell_ns(table, row->ranked.weight);
    table_cell_percent(table, row->ranked.weight, total_ns);
    table_cell_count(table, (double)row->count);
    table_cell(table, "%s", wait_reason_names[row->reason]);
    struct stored_thread blocked = shown_side(&row->thread, row->many_blocked);
    table_cells_of_thread(table, &blocked);
    if (row->many_wakers)
        table_cell(table, "%s in %s (several PIDs)", row->waker.name, stored_process_title(waker));
    else if (waker)
        table_cell(table, "%s in %s (PID %u)", row->waker.name, stored_process_title(waker),
                   waker->about.pid);
    else
        table_cell(table, "%s", row->waker.name);

    g_autofree char *stack = stack_text_summary(row->stack);
    g_autofree char *waker_stack = stack_text_summary(row->waker_stack);
    table_detail(table, "waited in:  %s", stack);
    if (row->waker_stack->frames->len > 0)
        table_detail(table, "woken from: %s", waker_stack);
}

void wakers_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"WAITED"},
        {"SHARE"},
        {"WAITS"},
        {"REASON", TABLE_LEFT},
        {"PID"},
        {"TID"},
        {"THREAD", TABLE_LEFT},
        {"WOKEN BY", TABLE_LEFT},
        {0},
    };
    const struct wakers *wakers = answer;
    uint32_t limit = wakers->answer.limit;
    g_autoptr(Table) table = table_new(columns);
    const GPtrArray *rows = ranking_sorted(wakers->rows);
    for (guint i = 0; i < MIN(rows->len, limit); i++)
        add_row(table, rows->pdata[i], wakers->total_ns);
    table_write(table, ranking_omitted(wakers->rows, limit), "No wake-up matches the selection.",
                out);
}
