/* Writes a table of processes as JSON or as text. */
#include "view/common/write.h"
#include "format/figures.h"
#include "view/common/run_groups.h"
#include "view/processes/processes.h"

static bool are_forks(const struct process_row *row, const struct selection *selection)
{
    return !selection_merges_processes(selection) && run_group_is_forks(&row->latest->about);
}

static json_t *describe_process(const void *data, const void *context)
{
    const struct process_row *row = data;
    const struct store_process *about = &row->latest->about;
    json_t *json = json_pack(
        "{sI sI ss ss ss so so so sI ss ss ss ss ss sb sI sI sI sI}", "id",
        (json_int_t)row->latest->id, "pid", (json_int_t)about->pid, "name", about->name, "exe",
        about->exe, "cgroup", about->cgroup, "started", json_time(about->started_ns), "exited",
        about->exited_ns ? json_time(about->exited_ns) : json_null(), "on_cpu_ns",
        json_rounded(row->ranked.weight), "parent_pid", (json_int_t)about->parent_pid,
        "parent_name", about->parent_name, "unit", about->unit, "container", about->container,
        "runtime", about->runtime, "note", about->note, "oom_killed", about->oom_killed,
        "runnable_ns", (json_int_t)row->runnable_ns, "alloc_bytes",
        (json_int_t)row->bytes[KIND_ALLOC], "fault_bytes", (json_int_t)row->bytes[KIND_FAULTS],
        "count", (json_int_t)row->count);
    json_object_set_new(json, "role", json_string(about->role));
    if (row->count > 1) {
        json_object_set_new(json, "first_started", json_time(row->first_started_ns));
        json_object_set_new(json, "forks", json_boolean(are_forks(row, context)));
    }
    json_object_update_new(json, json_pack("{ss ss ss ss}", "pod", about->pod, "namespace",
                                           about->pod_namespace, "container_name",
                                           about->container_name, "workload", about->workload));
    if (row->sparkline)
        json_object_set_new(json, "sparkline", curve_rates_to_json(row->sparkline));
    return json;
}

void processes_add_json(const void *answer, json_t *json)
{
    const struct processes *processes = answer;
    uint32_t limit = processes->answer.limit;
    json_object_set_new(
        json, "processes",
        ranking_to_json(processes->rows, limit, describe_process, processes->answer.selection));
    json_object_set_new(json, "omitted", ranking_omitted_json(processes->rows, limit));
}

static const char *state_of(const struct store_process *about)
{
    if (about->oom_killed)
        return "OOM-killed";
    return about->exited_ns ? "exited" : "alive";
}

static void add_bytes(struct table *table, uint64_t bytes)
{
    table_cell_take(table, bytes ? figure_bytes((double)bytes) : g_strdup("-"));
}

/* The most telling name of where a process runs. A row of a whole pod has no one container. */
static void add_place(struct table *table, const struct stored_process *process,
                      const struct selection *selection)
{
    const struct store_process *about = &process->about;
    char *place = *about->pod && selection->group == GROUP_POD
                      ? g_strdup(stored_process_pod_title(process))
                      : stored_process_place(process);
    table_cell_take(table, place ?: g_strdup(*about->unit ? about->unit : about->container));
}

void processes_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"PID"},
        {"PROCESS", TABLE_LEFT},
        {"ON CPU"},
        {"CORES"},
        {"QUEUED"},
        {"ALLOCATED"},
        {"FAULTED"},
        {"STATE", TABLE_LEFT},
        {"UNIT", TABLE_LEFT},
        {0},
    };
    const struct processes *processes = answer;
    uint32_t limit = processes->answer.limit;
    const struct selection *selection = processes->answer.selection;
    g_autoptr(Table) table = table_new(columns);
    const GPtrArray *rows = ranking_sorted(processes->rows);
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct process_row *row = rows->pdata[i];
        const struct store_process *about = &row->latest->about;
        if (row->count > 1)
            table_cell(table, "%" G_GUINT64_FORMAT " %s", row->count,
                       are_forks(row, processes->answer.selection) ? "forks" : "runs");
        else
            table_cell(table, "%u", about->pid);
        table_cell(table, "%s",
                   selection->group == GROUP_POD ? stored_process_name(row->latest, selection)
                                                 : stored_process_title(row->latest));
        table_cell_ns(table, row->ranked.weight);
        table_cell(table, "%.2f",
                   row->ranked.weight / (double)processes->answer.quality.covered_ns);
        table_cell_ns(table, (double)row->runnable_ns);
        add_bytes(table, row->bytes[KIND_ALLOC]);
        add_bytes(table, row->bytes[KIND_FAULTS]);
        table_cell(table, "%s", state_of(about));
        add_place(table, row->latest, selection);
        if (*about->note)
            table_detail(table, "%s", about->note);
    }
    table_write(table, ranking_omitted(processes->rows, limit), "No process matches the selection.",
                out);
}
