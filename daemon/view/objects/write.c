/* Writes a list of objects as JSON or as text. */
#include "view/common/write.h"
#include "view/common/own_frames.h"
#include "view/objects/objects.h"

static json_t *function_json(const struct frame *function)
{
    g_autofree char *text = frame_function(function);
    return json_string(text ?: "");
}

static json_t *describe_holder(const struct object_user *holder, double held_ns)
{
    const struct stored_process *process = holder->thread.process;
    return json_pack("{ss so so sI so}", "name", holder->thread.name, "function",
                     function_json(holder->function), "share",
                     json_ratio(holder->ranked.weight, held_ns), "pid",
                     (json_int_t)(process ? process->about.pid : 0), "stack",
                     holder->stack ? stack_text_to_json(holder->stack) : json_array());
}

static json_t *describe_step(const struct chain_step *step)
{
    return json_pack("{ss sI ss ss* ss* so so}", "name", stored_process_title(step->process), "pid",
                     (json_int_t)step->process->about.pid, "reason",
                     step->reason ? wait_reason_names[step->reason] : "running", "type",
                     step->object ? object_type_names[step->object->type] : NULL, "object",
                     step->object ? step->object->name : NULL, "function",
                     function_json(step->function), "share", json_ratio(step->share, 1));
}

static json_t *describe_object(const void *data, const void *context)
{
    const struct object_row *row = data;
    const struct wait_object *object = row->object;
    json_t *holders = json_array();
    json_t *chain = json_array();
    for (size_t i = 0; i < row->holder_count; i++)
        json_array_append_new(holders, describe_holder(row->holders[i], row->held_ns));
    for (size_t i = 0; i < row->chain_length; i++)
        json_array_append_new(chain, describe_step(&row->chain[i]));
    return json_pack("{ss ss ss* ss* sb ss so so so so so so}", "type",
                     object_type_names[object->type], "name", object->name, "device",
                     wait_object_device(object), "program",
                     wait_object_is_private(object) ? stored_process_title(row->process) : NULL,
                     "accepted", object->type == OBJECT_SOCKET && *object->detail, "reason",
                     wait_reason_names[row->reason], "wait_ns", json_rounded(row->wait_ns),
                     "idle_ns", json_rounded(row->idle_ns), "count", json_rounded(row->count),
                     "function", function_json(row->function), "holders", holders, "chain", chain);
}

void objects_add_json(const void *answer, json_t *json)
{
    const struct objects *objects = answer;
    uint32_t limit = objects->answer.limit;
    json_object_set_new(json, "stalled_ns", json_rounded(objects->stalled_ns));
    json_object_set_new(json, "objects",
                        ranking_to_json(objects->rows, limit, describe_object, NULL));
    json_object_set_new(json, "omitted", ranking_omitted_json(objects->rows, limit));
}

static char *in_function(const struct frame *function)
{
    g_autofree char *place = frame_place(function);
    return place ? g_strconcat(" in ", place, NULL) : g_strdup("");
}

static char *activity_text(const struct chain_step *step)
{
    if (step->object)
        return g_strconcat("waiting on ", step->object->name, NULL);
    if (step->reason == REASON_PREEMPTED || step->reason == REASON_QUOTA)
        return g_strdup("waiting for a CPU");
    if (step->reason == REASON_NONE || step->reason == REASON_SLEEP)
        return g_strdup(step->reason ? "sleeping" : "running");
    return g_strdup_printf("waiting (%s)", wait_reason_names[step->reason]);
}

char *chain_step_text(const struct chain_step *step)
{
    g_autofree char *activity = activity_text(step);
    g_autofree char *place = in_function(step->function);
    return g_strdup_printf("%s (PID %u) spent %.0f%% of its working time %s%s",
                           stored_process_title(step->process), step->process->about.pid,
                           100 * step->share, activity, place);
}

static void add_details(struct table *table, const struct object_row *row)
{
    g_autofree char *place = in_function(row->function);
    if (row->function)
        table_detail(table, "waited%s", place);
    for (size_t i = 0; i < row->holder_count; i++) {
        const struct object_user *holder = row->holders[i];
        g_autofree char *held_in = in_function(holder->function);
        table_detail(table, "held %.0f%% of the time by %s%s",
                     100 * holder->ranked.weight / row->held_ns, holder->thread.name, held_in);
    }
    for (size_t i = 0; i < row->chain_length; i++) {
        g_autofree char *step = chain_step_text(&row->chain[i]);
        table_detail(table, "because %s", step);
    }
}

void objects_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"STALLED"}, {"SHARE"}, {"IDLE"}, {"WAITS"}, {"TYPE", TABLE_LEFT}, {"OBJECT", TABLE_LEFT},
        {0}};
    const struct objects *objects = answer;
    uint32_t limit = objects->answer.limit;
    g_autoptr(Table) table = table_new(columns);
    const GPtrArray *rows = ranking_sorted(objects->rows);
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct object_row *row = rows->pdata[i];
        const char *where = wait_object_is_private(row->object) ? stored_process_title(row->process)
                                                                : row->object->detail;
        table_cell_ns(table, object_stalled_ns(row));
        table_cell_percent(table, object_stalled_ns(row), objects->stalled_ns);
        table_cell_ns(table, row->idle_ns);
        table_cell(table, "%.0f", row->count);
        table_cell(table, "%s", object_type_names[row->object->type]);
        table_cell(table, *where ? "%s (%s)" : "%s", row->object->name, where);
        if (object_stalled_ns(row) > 0)
            add_details(table, row);
    }
    table_write(table, ranking_omitted(objects->rows, limit),
                "No selected wait was on a known object.", out);
}
