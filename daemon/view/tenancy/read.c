/* Fills the tenancy of CPUs from a store: first the selected threads, then all others. */
#include "view/tenancy/tenancy.h"

static void add_selected(void *context, const struct stored_activity *activity)
{
    struct tenancy *tenancy = context;
    threads_add(&tenancy->threads, activity);
    if (activity->part != STORE_CPU_TIMES)
        return;
    struct cpu_row *row = tenancy_cpu(tenancy, activity->cpu.cpu);
    row->on_cpu_ns += activity->cpu.on_cpu_ns;
    curve_add(row->timeline, activity->from_ns, activity->to_ns, (double)activity->cpu.on_cpu_ns);
}

static void add_other(void *context, const struct stored_activity *activity)
{
    struct tenancy *tenancy = context;
    if (threads_contain(&tenancy->threads, &activity->thread))
        return;
    struct cpu_row *row = tenancy_cpu(tenancy, activity->cpu.cpu);
    struct tenant *other = ranking_row(
        row->others, (struct row_key){.numbers = {(uintptr_t)activity->thread.process}});
    other->thread = activity->thread;
    other->ranked.weight += (double)activity->cpu.on_cpu_ns;
    row->others_ns += activity->cpu.on_cpu_ns;
}

static void add_busy(void *tenancy, struct store_cpu_time busy)
{
    tenancy_cpu(tenancy, busy.cpu)->busy_ns += busy.on_cpu_ns;
}

int tenancy_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct tenancy *tenancy = answer;
    const struct selection *selection = tenancy->answer.selection;
    struct store_info info;
    int result = store_read_info(source->reader, &info, error);
    if (result < 0)
        return result;
    for (size_t i = 0; i < info.cpu_count; i++) {
        struct cpu_row *row = tenancy_cpu(tenancy, info.cpus[i].cpu);

        row->about = info.cpus[i];
        answer_charge_rows(answer, source, row->others, 0, 0);
    }
    answer_charge_rows(answer, source, tenancy->threads.by_thread,
                       sizeof(struct thread_row) + 2 * info.cpu_count * sizeof(uint64_t),
                       ANSWER_JSON_ROW_BYTES);

    struct store_query query = {.selection = selection, .step_ns = tenancy->steps.step_ns};
    result = store_read_activity(source->reader, &query, STORE_COUNTERS | STORE_CPU_TIMES,
                                 add_selected, tenancy, error);
    if (result < 0)
        return result;

    g_autoptr(Selection) host = selection_new(selection->now_ns);
    host->from_ns = selection->from_ns;
    host->to_ns = selection->to_ns;
    query = (struct store_query){.selection = host};
    return store_read_activity(source->reader, &query, STORE_CPU_TIMES, add_other, tenancy, error)
               ?: store_read_cpu_busy(source->reader, &query, add_busy, tenancy, error);
}
