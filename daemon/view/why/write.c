/* Writes the answer as JSON. */
#include "view/common/json.h"
#include "view/common/own_frames.h"
#include "view/why/why.h"

static json_t *describe_part(const struct time_part *part, double working_ns)
{
    static const char *const types[] = {"code",  "kernel", "gc",   "queue",
                                        "quota", "stolen", "wait", "other"};
    const struct stall_row *stall = part->stall;
    g_autofree char *function = frame_function(part->function);
    g_autofree char *place = frame_place(part->function);
    json_t *json = json_pack(
        "{ss ss so so ss* ss* ss* ss*}", "type", types[part->type], "name", part->name, "time_ns",
        json_rounded(part->ranked.weight), "share", json_ratio(part->ranked.weight, working_ns),
        "reason", stall ? wait_reason_names[stall->reason] : NULL, "object",
        stall && stall->object ? stall->object->name : NULL, "function", function, "place", place);

    if (part->function_share > 0)
        json_object_set_new(json, "function_share", json_ratio(part->function_share, 1));
    finding_link_add_json(&part->link, json);
    return json;
}

static json_t *describe_program(const void *row, const void *programs)
{
    const struct program *program = row;

    return json_pack(
        "{ss sI sI so so so so so}", "name", program->name, "pid",
        (json_int_t)program->process->about.pid, "processes", (json_int_t)program->count,
        "working_ns", json_rounded(program->ranked.weight), "on_cpu_ns",
        json_rounded(program->on_cpu_ns), "queued_ns", json_rounded(program->runnable_ns),
        "stalled_ns", json_rounded(program->stalled_ns), "share",
        json_ratio(program->ranked.weight, ((const struct program_table *)programs)->working_ns));
}

static json_t *describe_change(const void *row, const void *context)
{
    const struct time_change *change = row;
    g_autofree char *text = time_change_text(change);
    json_t *json = json_pack("{ss ss so so ss}", "type", change->type, "name", change->name,
                             "threads", json_ratio(change->threads, 1), "base_threads",
                             json_ratio(change->base_threads, 1), "text", text);

    finding_link_add_json(&change->link, json);
    return json;
}

void why_add_json(const void *answer, json_t *json)
{
    const struct why *why = answer;
    const struct program_table *programs = &why->findings->programs;
    const GPtrArray *parts = ranking_rows(why->parts);
    json_t *notes = json_array();
    json_t *time = json_array();

    for (guint i = 0; i < why->notes->len; i++)
        json_array_append_new(notes, json_string(why->notes->pdata[i]));
    for (guint i = 0; i < parts->len; i++)
        json_array_append_new(time, describe_part(parts->pdata[i], programs->working_ns));
    json_object_update_new(
        json,
        json_pack("{ss sb so sI so so so so so so}", "summary", why->summary, "trouble",
                  why_has_trouble(why), "notes", notes, "processes",
                  (json_int_t)programs->processes, "span_ns", json_rounded(programs->span_ns),
                  "working_ns", json_rounded(programs->working_ns), "time", time, "programs",
                  ranking_to_json(programs->rows, WHY_PROGRAMS, describe_program, programs),
                  "baseline",
                  why->comparison ? baseline_to_json(why->comparison->baseline) : json_null(),
                  "changes", ranking_to_json(why->changes, WHY_CHANGES, describe_change, NULL)));
    findings_add_json(why->findings, json);
}
