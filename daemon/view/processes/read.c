/* Fills a table of processes from a store's counters and totals. */
#include "view/processes/processes.h"

static void add_activity(void *context, const struct stored_activity *activity)
{
    struct process_row *row = processes_row(context, activity->thread.process);
    const struct store_counters *counters = &activity->counters;
    double on_cpu_ns = (double)counters->on_cpu_ns;
    row->ranked.weight += on_cpu_ns;
    row->runnable_ns += counters->runnable_ns;
    row->quota_ns += counters->quota_ns;
    row->stolen_ns += counters->stolen_ns;
    row->blocked_ns += counters->sleeping_ns + counters->uninterruptible_ns;
    row->switches += counters->switches_preempted + counters->switches_sleeping +
                     counters->switches_uninterruptible + counters->switches_other;
    if (row->sparkline)
        curve_add(row->sparkline, activity->from_ns, activity->to_ns, on_cpu_ns);
}

static void add_bytes(void *context, const struct stored_sample *sample)
{
    processes_row(context, sample->thread.process)->bytes[sample->kind] += sample->amount;
}

int processes_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct processes *processes = answer;
    const struct store_query whole = {processes->answer.selection};
    const struct store_query in_steps = {whole.selection, processes->steps.step_ns};
    size_t points = processes->steps.count;
    answer_charge_rows(answer, source, processes->rows, 2 * points * sizeof(double),
                       ANSWER_JSON_ROW_BYTES + points * sizeof(json_t) * 3);
    return store_read_activity(source->reader, &in_steps, STORE_COUNTERS, add_activity, processes,
                               error)
               ?: store_read_totals(source->reader, &whole, 1U << KIND_ALLOC | 1U << KIND_FAULTS,
                                    add_bytes, processes, error);
}
