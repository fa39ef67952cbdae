/* Keeps a trace within its size, and lays each thread's spans end to end. */
#include "view/trace/trace.h"

#include "base/clock.h"
#include "format/figures.h"

enum {
    SPANS_PER_LANE = 10, /* at the least */
    SEED = 1
};

static void init(void *answer)
{
    static const size_t max_spans[FORM_COUNT] = {
        [FORM_JSON] = 50000, [FORM_TEXT] = 400, [FORM_PERFETTO] = 100000};
    struct trace *trace = answer;
    trace->max_spans = max_spans[trace->answer.form];
    trace->answer.limit = MIN(trace->answer.limit, trace->max_spans / SPANS_PER_LANE);
    trace->lanes = ranking_new(sizeof(struct trace_lane), NULL);
    trace->shown = g_ptr_array_new();
    trace->spans = timed_waits_new(sizeof(struct trace_span));
    trace->random = g_rand_new_with_seed(SEED);
}

static void clear(void *answer)
{
    struct trace *trace = answer;
    ranking_free(trace->lanes);
    g_ptr_array_unref(trace->shown);
    g_array_unref(trace->spans);
    g_rand_free(trace->random);
}

static bool is_same_thread(const struct stored_wait *left, const struct stored_wait *right)
{
    return left->thread.process == right->thread.process && left->thread.tid == right->thread.tid;
}

/* Of two that start in one millisecond, the longer can only have been the later. */
static int by_thread_and_time(const void *left_data, const void *right_data)
{
    const struct stored_wait *left = left_data;
    const struct stored_wait *right = right_data;
    const int64_t pairs[][2] = {
        {(int64_t)left->thread.process->id, (int64_t)right->thread.process->id},
        {left->thread.tid, right->thread.tid},
        {left->from_ns / NS_PER_MS, right->from_ns / NS_PER_MS},
        {left->length_ns, right->length_ns}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
    return 0;
}

static bool share_a_step(const struct stored_wait *left, const struct stored_wait *right,
                         int64_t step_ns)
{
    return is_same_thread(left, right) && MAX(left->length_ns, right->length_ns) < step_ns &&
           left->from_ns / step_ns == right->from_ns / step_ns;
}

static void merge_span(struct trace_span *sum, const struct trace_span *later, GRand *random)
{
    struct stored_wait *wait = &sum->timed.wait;
    int64_t from_ns = wait->from_ns;
    int64_t weight_ns = MIN(wait->weight_ns + later->timed.wait.weight_ns, INT64_MAX / 4);
    if (g_rand_double(random) * (double)weight_ns >= (double)wait->weight_ns)
        *wait = later->timed.wait;
    wait->from_ns = from_ns;
    wait->weight_ns = weight_ns;
    wait->length_ns = 0;
    wait->is_longer = false;
    sum->is_merged = true;
}

static void merge_within_steps(struct trace *trace)
{
    guint kept = 0;
    for (guint i = 0; i < trace->spans->len; i++) {
        const struct trace_span *span = trace_span_at(trace, i);
        if (kept && share_a_step(&trace_span_at(trace, kept - 1)->timed.wait, &span->timed.wait,
                                 trace->step_ns))
            merge_span(trace_span_at(trace, kept - 1), span, trace->random);
        else
            *trace_span_at(trace, kept++) = *span;
    }
    g_array_set_size(trace->spans, kept);
}

void trace_shrink(struct trace *trace)
{
    g_array_sort(trace->spans, by_thread_and_time);
    if (trace->step_ns)
        merge_within_steps(trace);
    while (trace->spans->len > trace->max_spans && trace->step_ns < INT64_MAX / 2) {
        trace->step_ns = MAX(2 * trace->step_ns, NS_PER_MS);
        merge_within_steps(trace);
    }
}

/* Starts are cut to the millisecond and lengths are not, so a span can seem to begin before the
 * last has ended. It then began later than it says. So did the second part of a wait for a CPU that
 * is split between two reasons. Anything else ends the span before it. */
static void settle(struct stored_wait *before, struct stored_wait *span)
{
    int64_t overlap_ns = before->from_ns + before->length_ns - span->from_ns;
    if (overlap_ns <= 0)
        return;
    if (overlap_ns < 2 * NS_PER_MS || span->from_ns <= before->from_ns + NS_PER_MS ||
        !span->length_ns) {
        span->from_ns += overlap_ns;
        return;
    }
    before->length_ns -= overlap_ns;
    before->weight_ns -= overlap_ns;
}

/* So that the lane of a thread that held others up is near theirs. */
static void credit_waker(struct trace *trace, const struct timed_wait *span)
{
    struct trace_lane *waker = ranking_find(trace->lanes, lane_key(&span->waker));
    if (waker && span->wait.purpose == PURPOSE_STALLED)
        waker->ranked.weight += (double)span->wait.weight_ns;
}

static int heavier_first(const void *left_data, const void *right_data)
{
    const struct trace_lane *left = *(const struct trace_lane *const *)left_data;
    const struct trace_lane *right = *(const struct trace_lane *const *)right_data;
    return (left->ranked.weight < right->ranked.weight) -
           (left->ranked.weight > right->ranked.weight);
}

static int finish(void *answer, struct error *error)
{
    struct trace *trace = answer;
    for (guint i = 0; i < trace->spans->len; i++) {
        struct stored_wait *span = &trace_span_at(trace, i)->timed.wait;
        struct trace_lane *lane = ranking_find(trace->lanes, lane_key(&span->thread));
        if (lane->span_count++ == 0)
            lane->first_span = i;
        else
            settle(&trace_span_at(trace, i - 1)->timed.wait, span);
        credit_waker(trace, &trace_span_at(trace, i)->timed);
    }
    g_ptr_array_sort(trace->shown, heavier_first);
    if (trace->step_ns) {
        g_autofree char *step = figure_nanoseconds((double)trace->step_ns);
        g_autofree char *note = g_strdup_printf(
            "Spans under %s are merged; a shorter range or fewer threads would show each.", step);
        quality_note(&trace->answer.quality, note);
    }
    return 0;
}

int64_t trace_span_end_ns(const struct trace *trace, const struct trace_lane *lane, guint index)
{
    const struct trace_span *span = trace_span_at(trace, lane->first_span + index);
    const struct stored_wait *wait = &span->timed.wait;
    int64_t next_ns = index + 1 < lane->span_count ? span[1].timed.wait.from_ns : lane->life.to_ns;
    return wait->from_ns + MAX(wait->length_ns, MIN(wait->weight_ns, next_ns - wait->from_ns));
}

const struct view trace_view = {
    .name = "trace",
    .sources = STORE_FROM_SAMPLES | STORE_FROM_WAITS,
    .title = "Each thread over time",
    .size = sizeof(struct trace),
    .limits = {[FORM_JSON] = 2000, [FORM_TEXT] = 5, [FORM_PERFETTO] = 2000},
    .init = init,
    .clear = clear,
    .read = trace_read,
    .finish = finish,
    .add_json = trace_add_json,
    .write_text = trace_write_text,
    .write_perfetto = trace_write_perfetto,
};
