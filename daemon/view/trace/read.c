/* Fills a trace from a store: first chooses the threads, then reads their waits and CPU samples. */
#include "view/trace/trace.h"

enum {
    /* A span while it is read, paired with its waker and written. */
    SPAN_BYTES = 2 * sizeof(struct trace_span) + 320,
};

struct trace_reading {
    struct trace *trace;
    struct stack_cache *stacks;
};

static struct trace_lane *lane_during(struct trace *trace, const struct stored_thread *thread,
                                      int64_t from_ns, int64_t to_ns)
{
    struct trace_lane *lane = ranking_row(trace->lanes, lane_key(thread));
    if (!lane->thread.process) {
        lane->thread = *thread;
        lane->life = (struct store_span){from_ns, to_ns};
    }
    lane->life =
        (struct store_span){MIN(lane->life.from_ns, from_ns), MAX(lane->life.to_ns, to_ns)};
    return lane;
}

static void add_counters(void *trace, const struct stored_activity *activity)
{
    const struct store_counters *counters = &activity->counters;
    if (!activity->thread.tid)
        return;
    struct trace_lane *lane =
        lane_during(trace, &activity->thread, activity->from_ns, activity->to_ns);
    if (activity->named_ns >= lane->named_ns) {
        lane->thread = activity->thread;
        lane->named_ns = activity->named_ns;
    }
    lane->on_cpu_ns += counters->on_cpu_ns;
    lane->runnable_ns += counters->runnable_ns;
    lane->sleeping_ns += counters->sleeping_ns;
    lane->uninterruptible_ns += counters->uninterruptible_ns;
    lane->ranked.weight += (double)counters->on_cpu_ns + (double)counters->runnable_ns;
}

static void add_stalled(void *trace, const struct stored_sample *sample)
{
    if (sample->thread.tid && sample->purpose == PURPOSE_STALLED && sample->state != STATE_RUNNABLE)
        lane_during(trace, &sample->thread, sample->from_ns, sample->to_ns)->ranked.weight +=
            (double)sample->amount;
}

static int choose_lanes(struct trace *trace, struct store_reader *reader, struct error *error)
{
    const struct store_query query = {trace->answer.selection, .step_ns = 1};
    int result =
        store_read_activity(reader, &query, STORE_COUNTERS, add_counters, trace, error)
            ?: store_read_totals(reader, &query, 1U << KIND_OFFCPU, add_stalled, trace, error);
    const GPtrArray *lanes = ranking_sorted(trace->lanes);
    for (guint i = 0; i < MIN(lanes->len, trace->answer.limit); i++) {
        ((struct trace_lane *)lanes->pdata[i])->is_shown = true;
        g_ptr_array_add(trace->shown, lanes->pdata[i]);
    }
    return result;
}

static void add_wait(void *context, const struct stored_wait *wait)
{
    const struct trace_reading *reading = context;
    struct trace *trace = reading->trace;
    const struct trace_lane *lane = ranking_find(trace->lanes, lane_key(&wait->thread));
    if (!lane || !lane->is_shown ||
        !stack_cache_selects(reading->stacks, &wait->thread, wait->stack))
        return;
    trace->answer.quality.samples++;
    g_array_append_vals(trace->spans, &(struct trace_span){{*wait}}, 1);
    if (trace->spans->len >= 2 * trace->max_spans)
        trace_shrink(trace);
}

static void add_cpu_sample(void *context, const struct stored_sample *sample)
{
    add_wait(context,
             &(struct stored_wait){.thread = sample->thread,
                                   .from_ns = sample->from_ns,
                                   .weight_ns = (int64_t)MIN(sample->amount, INT64_MAX / 4),
                                   .stack = sample->stack});
}

static int read_cpu_samples(struct trace_reading *reading, struct store_reader *reader,
                            struct error *error)
{
    struct selection running = *reading->trace->answer.selection;
    if (running.states || running.reasons || running.object || running.min_wait_ns)
        return 0;
    running.kind = KIND_CPU;
    return store_read_samples(reader, &(struct store_query){&running, .step_ns = 1}, add_cpu_sample,
                              reading, error);
}

int trace_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct trace *trace = answer;
    const struct selection *selection = trace->answer.selection;
    struct store_reader *reader = source->reader;
    g_autoptr(StackCache) stacks = stack_cache_new(reader, selection);
    struct trace_reading reading = {trace, stacks};

    answer_charge_rows(answer, source, trace->lanes, 0, (size_t)2 * ANSWER_JSON_ROW_BYTES);
    int result =
        timed_waits_check_detail(answer, reader, error) ?: choose_lanes(trace, reader, error);
    result = result ?: store_read_waits(reader, selection, add_wait, &reading, error);
    result = result ?: read_cpu_samples(&reading, reader, error);
    if (result < 0)
        return result;
    trace_shrink(trace);
    store_reader_charge(reader, (size_t)trace->spans->len * SPAN_BYTES);
    for (guint i = 0; i < trace->spans->len; i++) {
        const struct stored_wait *span = &trace_span_at(trace, i)->timed.wait;
        stack_cache_weigh(stacks, span->stack, 1);
    }
    stack_cache_report_quality(stacks, &trace->answer.quality.stacks);
    return timed_waits_complete(trace->spans, answer, reader, stacks, error);
}
