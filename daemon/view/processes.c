/* The processes that lived in a range, with their exact CPU time. */
#include "base/clock.h"
#include "view/answer.h"
#include "view/common/ranking.h"
#include "view/common/steps.h"

#define SHORT_LIFE_NS (10 * NS_PER_SECOND)

enum {
    MAX_SPARKLINE_POINTS = 60
};

struct process_row {
    struct ranked ranked; /* weighs the time on CPU */
    const struct stored_process *latest;
    uint64_t count;
    uint64_t runnable_ns;
    uint64_t bytes[KIND_COUNT];
    struct curve *sparkline;
};

struct process_table {
    struct ranking *rows;
    GHashTable *by_process;
    struct steps steps; /* none without a sparkline */
    bool merge_short;
};

static void clear_row(void *row)
{
    g_free(((struct process_row *)row)->sparkline);
}

static struct row_key key_of(const struct process_table *table,
                             const struct stored_process *process)
{
    const struct store_process *about = &process->about;
    bool is_short = about->exited_ns && about->exited_ns - about->started_ns < SHORT_LIFE_NS;
    if (table->merge_short && is_short && !about->oom_killed)
        return (struct row_key){.text = *about->exe ? about->exe : about->name};
    return (struct row_key){.numbers = {process->id}};
}

static struct process_row *row_of(struct process_table *table, const struct stored_process *process)
{
    struct process_row *row = g_hash_table_lookup(table->by_process, process);
    if (row)
        return row;
    row = ranking_row(table->rows, key_of(table, process));
    g_hash_table_insert(table->by_process, (void *)process, row);
    if (row->count++ == 0 && table->steps.count)
        row->sparkline = curve_new(&table->steps);
    if (!row->latest || process->about.started_ns > row->latest->about.started_ns)
        row->latest = process;
    return row;
}

static void add_activity(void *context, const struct stored_activity *activity)
{
    struct process_row *row = row_of(context, activity->thread.process);
    double on_cpu_ns = (double)activity->counters.on_cpu_ns;
    row->ranked.weight += on_cpu_ns;
    row->runnable_ns += activity->counters.runnable_ns;
    if (row->sparkline)
        curve_add(row->sparkline, activity->from_ns, activity->to_ns, on_cpu_ns);
}

static void add_bytes(void *context, const struct stored_sample *sample)
{
    row_of(context, sample->thread.process)->bytes[sample->kind] += sample->amount;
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
    if (row->sparkline)
        json_object_set_new(json, "sparkline", curve_rates_to_json(row->sparkline));
    return json;
}

int processes_answer(struct answer *answer, struct error *error)
{
    const struct selection *selection = answer->selection;
    g_autoptr(Ranking) rows = ranking_new(sizeof(struct process_row), clear_row);
    g_autoptr(GHashTable) by_process = g_hash_table_new(NULL, NULL);
    struct process_table table = {rows, by_process, .merge_short = selection->merge_short};
    if (selection->points)
        table.steps = steps_exact(selection->from_ns, selection->to_ns,
                                  MIN(selection->points, MAX_SPARKLINE_POINTS));

    struct store_query query = {.selection = selection, .step_ns = table.steps.step_ns};
    int result =
        store_read_activity(answer->reader, &query, STORE_COUNTERS, add_activity, &table, error);
    if (result < 0)
        return result;
    result = store_read_totals(answer->reader, &answer->query, 1U << KIND_ALLOC | 1U << KIND_FAULTS,
                               add_bytes, &table, error);
    if (result < 0)
        return result;

    answer_set(answer, "processes", ranking_to_json(rows, answer->limit, describe_process, NULL));
    answer_set(answer, "omitted", ranking_omitted(rows, answer->limit));
    return 0;
}
