/* Makes, merges and finishes the tenancy of CPUs. */
#include "view/tenancy/tenancy.h"

enum {
    DEFAULT_POINTS = 60,
    MAX_POINTS = 300,
    THREADS_PER_CPU = 16,
    /* Of threads × CPUs: without a `limit`, rows stop here, to bound the answer's memory. */
    DEFAULT_CELLS = 100000,
};

static void free_cpu(void *data)
{
    struct cpu_row *row = data;
    g_free(row->timeline);
    ranking_free(row->others);
    g_array_unref(row->busiest);
    g_free(row);
}

static void init(void *answer)
{
    struct tenancy *tenancy = answer;
    const struct selection *selection = tenancy->answer.selection;
    size_t points = selection->points ? MIN(selection->points, MAX_POINTS) : DEFAULT_POINTS;
    threads_init(&tenancy->threads);
    tenancy->cpus = g_ptr_array_new_with_free_func(free_cpu);
    tenancy->by_number = g_hash_table_new(NULL, NULL);
    tenancy->steps = steps_exact(selection->from_ns, selection->to_ns, points);
}

static void clear(void *answer)
{
    struct tenancy *tenancy = answer;
    threads_clear(&tenancy->threads);
    g_ptr_array_unref(tenancy->cpus);
    g_hash_table_unref(tenancy->by_number);
}

struct cpu_row *tenancy_cpu(struct tenancy *tenancy, uint32_t cpu)
{
    struct cpu_row *row = g_hash_table_lookup(tenancy->by_number, GUINT_TO_POINTER(cpu));
    if (row)
        return row;
    row = g_new(struct cpu_row, 1);
    *row = (struct cpu_row){
        .about = {.cpu = cpu, .core = cpu},
        .timeline = curve_new(&tenancy->steps),
        .others = ranking_new(sizeof(struct tenant), NULL),
        .busiest = g_array_new(false, false, sizeof(struct tenant)),
    };
    g_ptr_array_add(tenancy->cpus, row);
    g_hash_table_insert(tenancy->by_number, GUINT_TO_POINTER(cpu), row);
    return row;
}

uint64_t tenancy_unprofiled_ns(const struct cpu_row *cpu)
{
    return cpu->busy_ns - MIN(cpu->busy_ns, cpu->on_cpu_ns + cpu->others_ns);
}

uint64_t tenancy_time_on_cpu_ns(const struct thread_row *row, uint32_t cpu)
{
    return row->cpu_ns && cpu < row->cpu_ns->len ? g_array_index(row->cpu_ns, uint64_t, cpu) : 0;
}

uint64_t tenancy_time_ns(const struct thread_row *row)
{
    uint64_t total_ns = 0;
    for (uint32_t cpu = 0; row->cpu_ns && cpu < row->cpu_ns->len; cpu++)
        total_ns += tenancy_time_on_cpu_ns(row, cpu);
    return total_ns;
}

/* Refuses answers that cover the same time on one host. Each counts the other's threads, and the
 * rest of the host, under `others`, so their sum would count that time twice. */
static int check_merge(const struct answer *sum, const struct answer *term, struct error *error)
{
    for (guint i = 0; i < sum->quality.covered->len; i++) {
        const struct quality_span *left =
            &g_array_index(sum->quality.covered, struct quality_span, i);
        for (guint j = 0; j < term->quality.covered->len; j++) {
            const struct quality_span *right =
                &g_array_index(term->quality.covered, struct quality_span, j);
            if (left->source == right->source && left->from_ns < right->to_ns &&
                right->from_ns < left->to_ns)
                return error_set(
                    error, -EINVAL,
                    "tenancy adds up over ranges and hosts, but not over selections of one time");
        }
    }
    return 0;
}

static void merge_tenant(void *sum, const void *term)
{
    ((struct tenant *)sum)->thread = ((const struct tenant *)term)->thread;
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct tenancy *sum = sum_data;
    const struct tenancy *term = term_data;
    threads_merge(&sum->threads, &term->threads);
    for (guint i = 0; i < term->cpus->len; i++) {
        const struct cpu_row *added = term->cpus->pdata[i];
        struct cpu_row *row = tenancy_cpu(sum, added->about.cpu);
        row->about = added->about;
        row->on_cpu_ns += added->on_cpu_ns;
        row->others_ns += added->others_ns;
        row->busy_ns += added->busy_ns;
        curve_merge(row->timeline, added->timeline);
        ranking_merge(row->others, added->others, merge_tenant);
    }
    return 0;
}

static void find_busiest(struct cpu_row *cpu, const GPtrArray *threads)
{
    g_autoptr(Ranking) tenants = ranking_new(sizeof(struct tenant), NULL);
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_row *row = threads->pdata[i];
        uint64_t on_cpu_ns = tenancy_time_on_cpu_ns(row, cpu->about.cpu);
        if (!on_cpu_ns)
            continue;
        struct tenant *tenant = ranking_row(tenants, (struct row_key){.numbers = {i}});
        tenant->thread = row->thread;
        tenant->ranked.weight = (double)on_cpu_ns;
    }
    const GPtrArray *sorted = ranking_sorted(tenants);
    for (guint i = 0; i < MIN(sorted->len, THREADS_PER_CPU); i++)
        g_array_append_vals(cpu->busiest, sorted->pdata[i], 1);
}

static int by_topology(const void *left_data, const void *right_data)
{
    const struct store_cpu *left = &(*(const struct cpu_row *const *)left_data)->about;
    const struct store_cpu *right = &(*(const struct cpu_row *const *)right_data)->about;
    const uint32_t pairs[][2] = {{left->node, right->node},
                                 {left->package, right->package},
                                 {left->core, right->core},
                                 {left->cpu, right->cpu}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
    return 0;
}

static int finish(void *answer, struct error *error)
{
    struct tenancy *tenancy = answer;
    if (!tenancy->answer.selection->limit)
        tenancy->answer.limit =
            MIN(tenancy->answer.limit, DEFAULT_CELLS / MAX(tenancy->cpus->len, 1));
    threads_finish(&tenancy->threads, answer, 0);
    g_ptr_array_sort(tenancy->cpus, by_topology);
    for (guint i = 0; i < tenancy->cpus->len; i++)
        find_busiest(tenancy->cpus->pdata[i], ranking_rows(tenancy->threads.groups));
    return 0;
}

const struct view tenancy_view = {
    .name = "tenancy",
    .sources = STORE_FROM_COUNTERS,
    .title = "Thread CPU tenancy",
    .size = sizeof(struct tenancy),
    .limits = {[FORM_JSON] = 20000, [FORM_TEXT] = 30, [FORM_PICTURE] = 60},
    .init = init,
    .clear = clear,
    .read = tenancy_read,
    .check_merge = check_merge,
    .merge = merge,
    .finish = finish,
    .add_json = tenancy_add_json,
    .write_text = tenancy_write_text,
    .draw = tenancy_draw,
};
