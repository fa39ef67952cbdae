/* The `trace` view: each thread's waits and CPU samples in the order of time, with their stacks and
 * wakers. A trace has a bounded number of spans. Past that, a thread's short ones are merged within
 * steps of time, so a shorter range shows more. */
#pragma once

#include "view/common/timed_waits.h"

/* A wait or, with STATE_NONE, a CPU sample. A CPU sample has no length, and neither has a merged
 * span, which is one of its parts, drawn by weight, with the weight of them all. */
struct trace_span {
    struct timed_wait timed;
    bool is_merged;
};

struct trace_lane {
    struct ranked ranked; /* weighs the time that it ran, queued, stalled or kept others stalled */
    struct stored_thread thread;
    int64_t named_ns;
    struct store_span life; /* within the range */
    uint64_t on_cpu_ns;
    uint64_t runnable_ns;
    uint64_t sleeping_ns;
    uint64_t uninterruptible_ns;
    bool is_shown;
    guint first_span; /* these two once the answer is finished */
    guint span_count;
};

struct trace {
    struct answer answer;
    struct ranking *lanes;
    GPtrArray *shown; /* struct trace_lane *; heaviest first once the answer is finished */
    GArray *spans;    /* struct trace_span; then by thread and time, and no two overlap */
    size_t max_spans;
    int64_t step_ns; /* within which short spans are merged; 0 if none is */
    GRand *random;
};

extern const struct view trace_view;

static inline struct row_key lane_key(const struct stored_thread *thread)
{
    return (struct row_key){.numbers = {(uintptr_t)thread->process, thread->tid}};
}

static inline struct trace_span *trace_span_at(const struct trace *trace, guint index)
{
    return &g_array_index(trace->spans, struct trace_span, index);
}

/* Orders the spans, and merges them until they are within `max_spans`. */
void trace_shrink(struct trace *trace);

/* Where a lane's span ends when it is drawn: a sample goes on for its weight, or until the next. */
int64_t trace_span_end_ns(const struct trace *trace, const struct trace_lane *lane, guint index);

answer_reader trace_read;
answer_json_writer trace_add_json;
answer_writer trace_write_text;
answer_writer trace_write_perfetto;
