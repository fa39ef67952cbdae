/* Writes the tenancy of CPUs as JSON or as text. */
#include "view/common/write.h"
#include "format/figures.h"
#include "view/tenancy/tenancy.h"

enum {
    OTHERS_PER_CPU = 8,
    TENANTS_IN_WORDS = 3,
    CPUS_IN_WORDS = 4
};

static json_t *describe_thread(const void *data, const void *context)
{
    const struct thread_row *row = data;
    json_t *cpus = json_array();
    for (uint32_t cpu = 0; row->cpu_ns && cpu < row->cpu_ns->len; cpu++) {
        uint64_t on_cpu_ns = tenancy_time_on_cpu_ns(row, cpu);
        if (on_cpu_ns)
            json_array_append_new(cpus, json_pack("{sI sI}", "cpu", (json_int_t)cpu, "on_cpu_ns",
                                                  (json_int_t)on_cpu_ns));
    }
    json_t *json = json_thread(&row->thread);
    json_object_update_new(json,
                           json_pack("{sI sI sI so}", "count", (json_int_t)row->count, "migrations",
                                     (json_int_t)row->counters.migrations, "on_cpu_ns",
                                     (json_int_t)tenancy_time_ns(row), "cpus", cpus));
    return json;
}

static json_t *describe_tenant(const struct tenant *tenant)
{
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

static json_t *describe_cpu(const struct cpu_row *row)
{
    const struct store_cpu *about = &row->about;
    json_t *threads = json_array();
    for (guint i = 0; i < row->busiest->len; i++)
        json_array_append_new(threads,
                              describe_tenant(&g_array_index(row->busiest, struct tenant, i)));
    return json_pack(
        "{sI sI sI sI sI so so sI sI so}", "cpu", (json_int_t)about->cpu, "core",
        (json_int_t)about->core, "package", (json_int_t)about->package, "node",
        (json_int_t)about->node, "on_cpu_ns", (json_int_t)row->on_cpu_ns, "threads", threads,
        "others", ranking_to_json(row->others, OTHERS_PER_CPU, describe_other, NULL), "others_ns",
        (json_int_t)row->others_ns, "unprofiled_ns", (json_int_t)tenancy_unprofiled_ns(row),
        "timeline", curve_rates_to_json(row->timeline));
}

void tenancy_add_json(const void *answer, json_t *json)
{
    const struct tenancy *tenancy = answer;
    threads_add_json(&tenancy->threads, describe_thread, json);
    json_t *cpus = json_array();
    for (guint i = 0; i < tenancy->cpus->len; i++)
        json_array_append_new(cpus, describe_cpu(tenancy->cpus->pdata[i]));
    json_object_set_new(json, "cpus", cpus);
    json_object_set_new(json, "start", json_time(tenancy->steps.start_ns));
    json_object_set_new(json, "step_ns", json_integer(tenancy->steps.step_ns));
}

static void append_tenant(GString *text, const char *lead, const char *name, double time_ns)
{
    g_autofree char *time = figure_nanoseconds(time_ns);
    g_string_append_printf(text, "%s%s %s", lead, name, time);
}

char *tenancy_describe_tenants(const struct cpu_row *cpu)
{
    GString *text = g_string_new("");
    for (guint i = 0; i < MIN(cpu->busiest->len, TENANTS_IN_WORDS); i++) {
        const struct tenant *tenant = &g_array_index(cpu->busiest, struct tenant, i);
        append_tenant(text, i ? ", " : "", tenant->thread.name, tenant->ranked.weight);
    }
    const GPtrArray *others = ranking_sorted(cpu->others);
    const char *lead = text->len ? "; not selected: " : "not selected: ";
    for (guint i = 0; i < MIN(others->len, TENANTS_IN_WORDS); i++) {
        const struct tenant *other = others->pdata[i];
        append_tenant(text, i ? ", " : lead, other->thread.process->about.name,
                      other->ranked.weight);
    }
    if (tenancy_unprofiled_ns(cpu))
        append_tenant(text, text->len ? "; " : "",
                      "outside the scope:", (double)tenancy_unprofiled_ns(cpu));
    return g_string_free(text, false);
}

/* "CPU2 75%, CPU0 25%". */
static char *describe_cpus_of(const struct thread_row *row)
{
    g_autoptr(Ranking) cpus = ranking_new(sizeof(struct ranked), NULL);
    for (uint32_t cpu = 0; row->cpu_ns && cpu < row->cpu_ns->len; cpu++)
        if (tenancy_time_on_cpu_ns(row, cpu))
            ((struct ranked *)ranking_row(cpus, (struct row_key){.numbers = {cpu}}))->weight =
                (double)tenancy_time_on_cpu_ns(row, cpu);

    GString *text = g_string_new("");
    const GPtrArray *sorted = ranking_sorted(cpus);
    for (guint i = 0; i < MIN(sorted->len, CPUS_IN_WORDS); i++) {
        const struct ranked *cpu = sorted->pdata[i];
        g_string_append_printf(text, "%sCPU%u %.0f%%", i ? ", " : "", (unsigned)cpu->key.numbers[0],
                               100 * cpu->weight / (double)tenancy_time_ns(row));
    }
    if (sorted->len > CPUS_IN_WORDS)
        g_string_append_printf(text, " and %u more", sorted->len - CPUS_IN_WORDS);
    return g_string_free(text, false);
}

static void write_threads(const struct threads *threads, FILE *out)
{
    static const struct table_column columns[] = {
        {"PID"},    {"TID"},        {"THREAD", TABLE_LEFT},
        {"ON CPU"}, {"MIGRATIONS"}, {"RAN ON", TABLE_LEFT},
        {0},
    };
    g_autoptr(Table) table = table_new(columns);
    for (size_t i = 0; i < threads_row_count(threads); i++) {
        const struct thread_row *row = threads_row(threads, i);
        thread_row_add_cells(row, table);
        table_cell_ns(table, (double)tenancy_time_ns(row));
        table_cell_count(table, (double)row->counters.migrations);
        table_cell_take(table, describe_cpus_of(row));
    }
    table_write(table, 0, "No thread matches the selection.", out);
}

void tenancy_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"CPU"}, {"NODE"}, {"PACKAGE"}, {"CORE"}, {"SELECTED"}, {"OTHERS"}, {"BUSIEST", TABLE_LEFT},
        {0},
    };
    const struct tenancy *tenancy = answer;
    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < tenancy->cpus->len; i++) {
        const struct cpu_row *row = tenancy->cpus->pdata[i];
        table_cell_count(table, row->about.cpu);
        table_cell_count(table, row->about.node);
        table_cell_count(table, row->about.package);
        table_cell_count(table, row->about.core);
        table_cell_ns(table, (double)row->on_cpu_ns);
        table_cell_ns(table, (double)(row->others_ns + tenancy_unprofiled_ns(row)));
        table_cell_take(table, tenancy_describe_tenants(row));
    }
    write_threads(&tenancy->threads, out);
    fputc('\n', out);
    table_write(table, 0, "The store knows no CPU.", out);
}
