/* Writes a table of contenders as JSON or as text. */
#include "view/common/write.h"
#include "format/figures.h"
#include "view/contenders/contenders.h"

static json_t *describe_cgroup(const void *data, const void *context)
{
    const struct contender_row *row = data;
    g_autofree char *place = stored_process_place(row->process);
    return json_pack("{ss ss* so sI}", "cgroup", row->process->about.cgroup, "container_path",
                     place, "delay_ns", json_rounded(row->ranked.weight), "count",
                     (json_int_t)row->count);
}

static json_t *describe_process(const void *data, const void *context)
{
    const struct contender_row *row = data;
    const struct stored_process *process = row->process;
    const char *title = row->ranked.key.text;
    json_t *json = json_pack("{sI sI ss sb sb}", "process", (json_int_t)(title ? 0 : process->id),
                             "pid", (json_int_t)(title ? 0 : process->about.pid), "name",
                             title ?: process->about.name, "own", contenders_is_own(context, data),
                             "profiled", store_process_is_profiled(&process->about));
    json_object_update_new(json, describe_cgroup(data, NULL));
    return json;
}

void contenders_add_json(const void *answer, json_t *json)
{
    const struct contenders *contenders = answer;
    uint32_t limit = contenders->answer.limit;
    json_object_set_new(json, "runnable_ns", json_integer((json_int_t)contenders->runnable_ns));
    json_object_set_new(json, "quota_ns", json_integer((json_int_t)contenders->quota_ns));
    json_object_set_new(json, "stolen_ns", json_integer((json_int_t)contenders->stolen_ns));
    json_object_set_new(
        json, "processes",
        ranking_to_json(contenders->processes, limit, describe_process, contenders));
    json_object_set_new(json, "cgroups",
                        ranking_to_json(contenders->cgroups, limit, describe_cgroup, NULL));
    json_object_set_new(json, "omitted", ranking_omitted_json(contenders->processes, limit));
}

static void write_rows(const struct contenders *contenders, struct ranking *ranking, FILE *out)
{
    static const struct table_column of_processes[] = {
        {"DELAY"},
        {"OF QUEUED"},
        {"TIMES"},
        {"PID"},
        {"PROCESS", TABLE_LEFT},
        {"SELECTED", TABLE_LEFT},
        {"CGROUP", TABLE_LEFT},
        {0},
    };
    static const struct table_column of_cgroups[] = {
        {"DELAY"}, {"OF QUEUED"}, {"TIMES"}, {"CGROUP", TABLE_LEFT}, {0},
    };
    bool has_processes = ranking == contenders->processes;
    uint32_t limit = contenders->answer.limit;
    g_autoptr(Table) table = table_new(has_processes ? of_processes : of_cgroups);
    const GPtrArray *rows = ranking_sorted(ranking);
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct contender_row *row = rows->pdata[i];
        table_cell_ns(table, row->ranked.weight);
        table_cell_percent(table, row->ranked.weight, (double)contenders->runnable_ns);
        table_cell_count(table, (double)row->count);
        if (has_processes) {
            table_cell_take(table, row->ranked.key.text || !row->process->about.pid
                                       ? g_strdup("-")
                                       : g_strdup_printf("%u", row->process->about.pid));
            table_cell(table, "%s", row->ranked.key.text ?: stored_process_title(row->process));
            table_cell(table, "%s", contenders_is_own(contenders, row) ? "yes" : "no");
        }
        table_cell_take(table,
                        stored_process_place(row->process) ?: g_strdup(row->process->about.cgroup));
    }
    fputc('\n', out);
    table_write(table, ranking_omitted(ranking, limit), "No process was seen to delay them.", out);
}

void contenders_write_text(const void *answer, FILE *out)
{
    const struct contenders *contenders = answer;
    if (g_hash_table_size(contenders->selected) == 0) {
        fputs("No thread matches the selection.\n", out);
        return;
    }
    g_autofree char *queued = figure_nanoseconds((double)contenders->runnable_ns);
    g_autofree char *quota = figure_nanoseconds((double)contenders->quota_ns);
    fprintf(out, "They queued for %s in all. Their own CPU quota caused %s of that.\n", queued,
            contenders->quota_ns ? quota : "none");
    g_autofree char *stolen = figure_nanoseconds((double)contenders->stolen_ns);
    if (contenders->stolen_ns)
        fprintf(out, "The hypervisor or interrupts took %s of it.\n", stolen);
    write_rows(contenders, contenders->processes, out);
    if (ranking_rows(contenders->cgroups)->len > 0)
        write_rows(contenders, contenders->cgroups, out);
}
