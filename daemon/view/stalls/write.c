/* Writes the longest waits as JSON or as text. */
#include "view/common/write.h"
#include "base/clock.h"
#include "format/figures.h"
#include "view/stalls/stalls.h"

static json_t *describe_stall(const struct timed_wait *stall)
{
    const struct stored_wait *wait = &stall->wait;
    json_t *json = json_owned_thread(&wait->thread);
    json_object_update_new(json,
                           json_pack("{so sI sb sb}", "from", json_time(wait->from_ns), "wait_ns",
                                     (json_int_t)wait->length_ns, "at_least", wait->is_longer,
                                     "sampled", stored_wait_is_sampled(wait)));
    json_object_update_new(json, timed_wait_cause_json(wait));
    stack_text_add_json(stall->stack, json);
    json_object_set_new(json, "waker",
                        stall->waker_stack
                            ? stack_text_add_json(stall->waker_stack,
                                                  json_waker(&stall->waker, !stall->waker.process))
                            : json_null());
    return json;
}

void stalls_add_json(const void *answer, json_t *json)
{
    const struct stalls *stalls = answer;
    json_t *list = json_array();
    for (guint i = 0; i < stalls->waits->len; i++)
        json_array_append_new(list,
                              describe_stall(&g_array_index(stalls->waits, struct timed_wait, i)));
    json_object_update_new(json, json_pack("{so sI sI sI}", "stalls", list, "omitted",
                                           (json_int_t)(stalls->found - stalls->waits->len), "idle",
                                           (json_int_t)stalls->idle, "sampled_below_ns",
                                           (json_int_t)stalls->sampled_below_ns));
}

static void add_row(struct table *table, const struct timed_wait *stall)
{
    const struct stored_wait *wait = &stall->wait;
    g_autofree char *length = figure_nanoseconds((double)wait->length_ns);
    g_autofree char *second = figure_time(wait->from_ns, "%F %T");
    g_autofree char *stack = stack_text_summary(stall->stack);
    table_cell(table, "%s%s", wait->is_longer ? "at least " : "", length);
    table_cell(table, "%s.%03d", second, (int)(wait->from_ns / NS_PER_MS % 1000));
    table_cell(table, "%s", wait_reason_names[wait->reason]);
    table_cells_of_thread(table, &wait->thread);
    table_cell(table, "%s", stored_process_title(wait->thread.process));
    table_cell(table, "%s", wait->object ? wait->object->name : "-");
    table_detail(table, "waited in:  %s", stack);
    if (!stall->waker_stack)
        return;
    g_autofree char *waker = timed_wait_waker_text(stall);
    g_autofree char *waker_stack = stack_text_summary(stall->waker_stack);
    table_detail(table, "woken by:   %s", waker);
    if (stall->waker.process)
        table_detail(table, "woken from: %s", waker_stack);
}

void stalls_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"WAITED"}, {"FROM", TABLE_LEFT},   {"REASON", TABLE_LEFT},  {"PID"},
        {"TID"},    {"THREAD", TABLE_LEFT}, {"PROCESS", TABLE_LEFT}, {"ON", TABLE_LEFT},
        {0},
    };
    const struct stalls *stalls = answer;
    g_autoptr(Table) table = table_new(columns);
    g_autofree char *threshold = figure_nanoseconds((double)stalls->sampled_below_ns);
    for (guint i = 0; i < stalls->waits->len; i++)
        add_row(table, &g_array_index(stalls->waits, struct timed_wait, i));
    table_write(table, stalls->found - stalls->waits->len, "No stall matches the selection.", out);
    if (stalls->sampled_below_ns)
        table_write_line(out, "Waits under %s were sampled, so some of those are missing.",
                         threshold);
    if (stalls->idle)
        table_write_line(
            out, "Waits for work are left out (%" G_GUINT64_FORMAT "); `hide_idle=0` lists them.",
            stalls->idle);
}
