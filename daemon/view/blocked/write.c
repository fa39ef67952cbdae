/* Writes a list of blocked threads as JSON or as text. */
#include "view/common/write.h"
#include "format/figures.h"
#include "view/blocked/blocked.h"

static json_t *describe_blocked(const void *data, const void *context)
{
    const struct blocked_row *row = data;
    json_t *json = json_thread(&row->thread);
    json_object_update_new(
        json, json_pack("{so so so ss ss}", "stack", stack_text_to_json(row->stack), "since",
                        json_time(row->since_ns), "wait_ns", json_rounded(row->wait_ns), "state",
                        wait_state_names[row->state], "reason", wait_reason_names[row->reason]));
    json_object_update_new(json, json_pack("{sb sb ss*}", "at_least", row->is_at_least, "idle",
                                           row->purpose == PURPOSE_IDLE, "object",
                                           row->object ? row->object->name : NULL));
    if (row->holder.tid)
        json_object_set_new(
            json, "holder",
            json_pack("{sI ss}", "tid", (json_int_t)row->holder.tid, "name", row->holder.name));
    return json;
}

void blocked_add_json(const void *answer, json_t *json)
{
    const struct blocked *blocked = answer;
    uint32_t limit = blocked->answer.limit;
    json_object_set_new(json, "threads",
                        ranking_to_json(blocked->rows, limit, describe_blocked, NULL));
    json_object_set_new(json, "omitted", ranking_omitted_json(blocked->rows, limit));
}

void blocked_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"BLOCKED"},
        {"SINCE", TABLE_LEFT},
        {"STATE", TABLE_LEFT},
        {"REASON", TABLE_LEFT},
        {"PID"},
        {"TID"},
        {"THREAD", TABLE_LEFT},
        {"PROCESS", TABLE_LEFT},
        {0},
    };
    const struct blocked *blocked = answer;
    uint32_t limit = blocked->answer.limit;
    g_autoptr(Table) table = table_new(columns);
    const GPtrArray *rows = ranking_sorted(blocked->rows);
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct blocked_row *row = rows->pdata[i];
        g_autofree char *stack = stack_text_summary(row->stack);
        g_autofree char *length = figure_nanoseconds(row->wait_ns);
        table_cell(table, "%s%s", row->is_at_least ? "at least " : "", length);
        table_cell_take(table, figure_time(row->since_ns, "%F %T"));
        table_cell(table, "%s",
                   row->purpose == PURPOSE_IDLE ? "idle" : wait_state_names[row->state]);
        table_cell(table, "%s", wait_reason_names[row->reason]);
        table_cells_of_thread(table, &row->thread);
        table_cell(table, "%s", row->thread.process->about.name);
        table_detail(table, "in: %s", stack);
        if (row->object)
            table_detail(table, row->holder.tid ? "on: %s, held by %s (TID %u)" : "on: %s",
                         row->object->name, row->holder.name, row->holder.tid);
    }
    table_write(table, ranking_omitted(blocked->rows, limit),
                "No selected thread was in a long wait.", out);
}
