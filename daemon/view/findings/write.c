/* Writes findings as JSON or as text. */
#include "view/common/write.h"
#include "view/findings/findings.h"

static json_t *describe_finding(const struct finding *finding)
{
    const struct finding_link *link = &finding->link;
    json_t *parameters =
        link->parameter ? json_pack("{ss}", link->parameter, link->value) : json_object();
    const struct store_process *about = finding->follow ? &finding->follow->about : NULL;
    json_t *follow =
        about ? json_pack("{sI ss}", "pid", (json_int_t)about->pid, "runtime", about->runtime)
              : NULL;
    return json_pack("{ss ss so ss so ss* ss* so*}", "type", finding->type, "text", finding->text,
                     "share", json_ratio(finding->share, 1), "view", link->view, "parameters",
                     parameters, "function", finding->function, "object", finding->object, "follow",
                     follow);
}

void findings_add_json(const void *answer, json_t *json)
{
    const GArray *found = ((const struct findings *)answer)->found;
    json_t *list = json_array();
    for (guint i = 0; i < found->len; i++)
        json_array_append_new(list, describe_finding(&g_array_index(found, struct finding, i)));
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
    }
    bool has_processes = ranking_rows(findings->processes->rows)->len > 0;
    table_write(table, 0,
                has_processes ? "Nothing stands out." : "No process matches the selection.", out);
}
