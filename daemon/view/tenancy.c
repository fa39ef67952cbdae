/* Which CPUs each thread ran on and, the other way round, who ran on each CPU and when. */
#include "view/common/steps.h"
#include "view/threads.h"

enum {
    DEFAULT_POINTS = 60,
    MAX_POINTS = 300,
    THREADS_PER_CPU = 16,
    OTHERS_PER_CPU = 8,
    /* Of threads × CPUs: without a `limit`, rows stop here, to bound the answer's memory. */
    DEFAULT_CELLS = 100000,
};

struct cpu_row {
    struct store_cpu about;
    uint64_t on_cpu_ns;
    uint64_t others_ns;
    struct curve *timeline;
    struct ranking *others; /* of struct tenant */
};

struct tenant {
    struct ranked ranked;
    struct stored_thread thread;
};

struct tenancy {
    struct ranking *threads;
    GHashTable *cpus; /* number to struct cpu_row */
    struct steps steps;
};

static void free_cpu(void *data)
{
    struct cpu_row *row = data;
    g_free(row->timeline);
    ranking_free(row->others);
    g_free(row);
}

static struct cpu_row *cpu_row(struct tenancy *tenancy, uint32_t cpu)
{
    struct cpu_row *row = g_hash_table_lookup(tenancy->cpus, GUINT_TO_POINTER(cpu));
    if (row)
        return row;
    row = g_new(struct cpu_row, 1);
    *row = (struct cpu_row){
        .about = {.cpu = cpu, .core = cpu},
        .timeline = curve_new(&tenancy->steps),
        .others = ranking_new(sizeof(struct tenant), NULL),
    };
    g_hash_table_insert(tenancy->cpus, GUINT_TO_POINTER(cpu), row);
    return row;
}

static void add_selected(void *context, const struct stored_activity *activity)
{
    struct tenancy *tenancy = context;
    threads_add(tenancy->threads, activity);
    if (activity->part != STORE_CPU_TIMES)
        return;
    struct cpu_row *row = cpu_row(tenancy, activity->cpu.cpu);
    row->on_cpu_ns += activity->cpu.on_cpu_ns;
    curve_add(row->timeline, activity->from_ns, activity->to_ns, (double)activity->cpu.on_cpu_ns);
}

static void add_other(void *context, const struct stored_activity *activity)
{
    struct tenancy *tenancy = context;
    if (ranking_find(tenancy->threads, threads_key(&activity->thread)))
        return;
    struct cpu_row *row = cpu_row(tenancy, activity->cpu.cpu);
    struct tenant *other =
        ranking_row(row->others, (struct row_key){.numbers = {activity->thread.process->id}});
    other->thread = activity->thread;
    other->ranked.weight += (double)activity->cpu.on_cpu_ns;
    row->others_ns += activity->cpu.on_cpu_ns;
}

static int read_tenancy(const struct answer *answer, struct tenancy *tenancy, struct error *error)
{
    struct store_info info;
    int result = store_read_info(answer->reader, &info, error);
    if (result < 0)
        return result;
    for (size_t i = 0; i < info.cpu_count; i++)
        cpu_row(tenancy, info.cpus[i].cpu)->about = info.cpus[i];

    struct store_query query = {.selection = answer->selection, .step_ns = tenancy->steps.step_ns};
    result = store_read_activity(answer->reader, &query, STORE_COUNTERS | STORE_CPU_TIMES,
                                 add_selected, tenancy, error);
    if (result < 0)
        return result;

    g_autoptr(Selection) host = selection_new(answer->selection->now_ns);
    host->from_ns = answer->selection->from_ns;
    host->to_ns = answer->selection->to_ns;
    query = (struct store_query){.selection = host};
    return store_read_activity(answer->reader, &query, STORE_CPU_TIMES, add_other, tenancy, error);
}

static uint64_t time_on_cpu_ns(const struct thread_row *row, uint32_t cpu)
{
    return row->cpu_ns && cpu < row->cpu_ns->len ? g_array_index(row->cpu_ns, uint64_t, cpu) : 0;
}

static json_t *describe_thread(const void *data, const void *context)
{
    const struct thread_row *row = data;
    json_t *cpus = json_array();
    uint64_t total_ns = 0;
    for (uint32_t cpu = 0; row->cpu_ns && cpu < row->cpu_ns->len; cpu++) {
        uint64_t on_cpu_ns = time_on_cpu_ns(row, cpu);
        total_ns += on_cpu_ns;
        if (on_cpu_ns)
            json_array_append_new(cpus, json_pack("{sI sI}", "cpu", (json_int_t)cpu, "on_cpu_ns",
                                                  (json_int_t)on_cpu_ns));
    }
    json_t *json = json_thread(&row->thread);
    json_object_update_new(json, json_pack("{sI sI sI so}", "count", (json_int_t)row->count,
                                           "migrations", (json_int_t)row->counters.migrations,
                                           "on_cpu_ns", (json_int_t)total_ns, "cpus", cpus));
    return json;
}

static json_t *describe_tenant(const void *data, const void *context)
{
    const struct tenant *tenant = data;
    json_t *json = json_thread(&tenant->thread);
    json_object_set_new(json, "on_cpu_ns", json_rounded(tenant->ranked.weight));
    return json;
}

static json_t *describe_other(const void *data, const void *context)
{
    const struct tenant *other = data;
    const struct stored_process *process = other->thread.process;
    return json_pack("{sI sI ss so}", "process", (json_int_t)process->id, "pid",
                     (json_int_t)process->about.pid, "name", process->about.name, "on_cpu_ns",
                     json_rounded(other->ranked.weight));
}

static json_t *tenants_of(const GPtrArray *threads, uint32_t cpu)
{
    g_autoptr(Ranking) tenants = ranking_new(sizeof(struct tenant), NULL);
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_row *row = threads->pdata[i];
        if (!time_on_cpu_ns(row, cpu))
            continue;
        struct tenant *tenant = ranking_row(tenants, (struct row_key){.numbers = {i}});
        tenant->thread = row->thread;
        tenant->ranked.weight = (double)time_on_cpu_ns(row, cpu);
    }
    return ranking_to_json(tenants, THREADS_PER_CPU, describe_tenant, NULL);
}

static json_t *describe_cpu(const struct cpu_row *row, const GPtrArray *threads)
{
    const struct store_cpu *about = &row->about;
    return json_pack("{sI sI sI sI sI so so sI so}", "cpu", (json_int_t)about->cpu, "core",
                     (json_int_t)about->core, "package", (json_int_t)about->package, "node",
                     (json_int_t)about->node, "on_cpu_ns", (json_int_t)row->on_cpu_ns, "threads",
                     tenants_of(threads, about->cpu), "others",
                     ranking_to_json(row->others, OTHERS_PER_CPU, describe_other, NULL),
                     "others_ns", (json_int_t)row->others_ns, "timeline",
                     curve_rates_to_json(row->timeline));
}

static int by_topology(const void *left_data, const void *right_data)
{
    const struct store_cpu *left = &((const struct cpu_row *)left_data)->about;
    const struct store_cpu *right = &((const struct cpu_row *)right_data)->about;
    const uint32_t pairs[][2] = {{left->node, right->node},
                                 {left->package, right->package},
                                 {left->core, right->core},
                                 {left->cpu, right->cpu}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
    return 0;
}

int tenancy_answer(struct answer *answer, struct error *error)
{
    const struct selection *selection = answer->selection;
    g_autoptr(Ranking) threads = threads_new();
    g_autoptr(GHashTable) cpus = g_hash_table_new_full(NULL, NULL, NULL, free_cpu);
    size_t points = selection->points ? MIN(selection->points, MAX_POINTS) : DEFAULT_POINTS;
    struct tenancy tenancy = {threads, cpus,
                              steps_exact(selection->from_ns, selection->to_ns, points)};
    int result = read_tenancy(answer, &tenancy, error);
    if (result < 0)
        return result;

    if (!selection->limit)
        answer->limit = MIN(answer->limit, DEFAULT_CELLS / MAX(g_hash_table_size(cpus), 1));
    g_autoptr(Ranking) groups = threads_group(threads, selection, 0);
    threads_answer(answer, groups, describe_thread);

    const GPtrArray *rows = ranking_sorted(groups);
    g_autoptr(GList) ordered = g_list_sort(g_hash_table_get_values(cpus), by_topology);
    json_t *list = json_array();
    for (const GList *item = ordered; item; item = item->next)
        json_array_append_new(list, describe_cpu(item->data, rows));
    answer_set(answer, "cpus", list);
    answer_set(answer, "start", json_time(tenancy.steps.start_ns));
    answer_set(answer, "step_ns", json_integer(tenancy.steps.step_ns));
    return 0;
}
