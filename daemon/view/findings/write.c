/* Writes findings as JSON or as text. */
#include "view/common/write.h"
#include "view/common/own_frames.h"
#include "view/findings/findings.h"
#include "view/findings/subject.h"

static json_t *optional_amount(double amount)
{
    return amount > 0 ? json_rounded(amount) : NULL;
}

static void add_place(const struct frame *frame, json_t *json)
{
    g_autofree char *place = frame_place(frame);
    json_object_update_new(json, json_pack("{ss ss* so*}", "place", place, "file",
                                           *frame->file ? frame->file : NULL, "line",
                                           optional_amount(frame->line)));
}

static json_t *describe_finding(const struct findings *findings, const struct finding *finding)
{
    static const char *const severities[] = {"failure", "delay", "growth", "remark"};
    const struct store_process *about = finding->follow ? &finding->follow->about : NULL;
    json_t *follow =
        about ? json_pack("{sI ss}", "pid", (json_int_t)about->pid, "runtime", about->runtime)
              : NULL;
    const struct stored_process *process = finding->process;
    g_autofree char *command = subject_command(findings->answer.selection, finding);
    json_t *effects = json_array();
    for (guint i = 0; finding->effects && i < finding->effects->len; i++)
        json_array_append_new(effects, json_string(finding->effects->pdata[i]));

    json_t *json = json_pack(
        "{ss ss ss so so* so* ss* so* ss* ss* so* so ss}", "type", finding->type, "severity",
        severities[finding->severity], "text", finding->text, "share",
        json_ratio(finding->share, 1), "stake_ns", optional_amount(finding->stake_ns),
        "stake_bytes", optional_amount(finding->stake_bytes), "program",
        process ? process->about.name : NULL, "pid",
        optional_amount(process ? process->about.pid : 0), "function", finding->function, "object",
        finding->object, "follow", follow, "effects", effects, "command", command);
    if (finding->range)
        json_object_set_new(json, "from", json_time(finding->range->from_ns));
    if (finding->frame)
        add_place(finding->frame, json);
    finding_link_add_json(&finding->link, json);
    return json;
}

void findings_add_json(const void *answer, json_t *json)
{
    const GArray *found = ((const struct findings *)answer)->found;
    json_t *list = json_array();
    for (guint i = 0; i < found->len; i++)
        json_array_append_new(list,
                              describe_finding(answer, &g_array_index(found, struct finding, i)));
    json_object_set_new(json, "findings", list);
}

void findings_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"TYPE", TABLE_LEFT}, {"FINDING", TABLE_LEFT}, {0}};
    const struct findings *findings = answer;
    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < findings->found->len; i++) {
        const struct finding *finding = &g_array_index(findings->found, struct finding, i);
        table_cell(table, "%s", finding->type);
        table_cell(table, "%s", finding->text);
        for (guint j = 0; finding->effects && j < finding->effects->len; j++)
            table_detail(table, "With it: %s", (const char *)finding->effects->pdata[j]);
    }
    bool has_processes = ranking_rows(findings->processes->rows)->len > 0;
    table_write(table, 0,
                has_processes ? "Nothing stands out." : "No process matches the selection.", out);
}
