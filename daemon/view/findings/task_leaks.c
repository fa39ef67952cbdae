/* Finds the stacks at which the number of parked tasks, or of blocked threads, only grows. The time
 * of a process in the last run of collection is cut into steps, and the mean number in each must
 * lie close to a rising line. */
#include <math.h>

#include "base/clock.h"
#include "view/findings/task_symptoms.h"

#define MIN_SPAN_NS (6 * NS_PER_SECOND)
/* Waits that end by themselves pile up too, until the first of them do. */
#define MAX_RAMP_NS (5 * NS_PER_MINUTE)
#define MIN_GROWTH 20.0
#define MIN_GROWTH_SHARE 0.01
/* The slope over its standard error. Noise alone gets there once in 10,000 times. */
#define MIN_T_VALUE 8.0
#define MAX_DIP_SHARE 0.1

enum {
    STEPS = 8,
};

struct process_span {
    struct ranked ranked;
    int64_t from_ns;
    int64_t to_ns;
};

struct stack_trend {
    struct ranked ranked;
    const struct process_span *span;
    struct stored_thread thread;
    uint64_t stack;
    bool may_expire;
    double amounts[STEPS];
};

struct trend_reading {
    struct store_span run;
    struct ranking *spans;  /* by process */
    struct ranking *trends; /* by process and stack */
    bool takes_any_stack;   /* or only those that `trends` has */
};

static struct row_key key_of(const struct stored_sample *sample, uint64_t stack)
{
    return (struct row_key){{(uintptr_t)sample->thread.process, stack}};
}

static void widen_span(void *context, const struct stored_sample *sample)
{
    const struct trend_reading *reading = context;
    struct process_span *span = ranking_row(reading->spans, key_of(sample, 0));
    int64_t from_ns = MAX(sample->from_ns, sample->thread.process->about.started_ns);

    span->from_ns = span->to_ns ? MIN(span->from_ns, from_ns) : from_ns;
    span->to_ns = MAX(span->to_ns, sample->to_ns);
}

static void add_sample(void *context, const struct stored_sample *sample)
{
    const struct trend_reading *reading = context;
    const struct process_span *span = ranking_find(reading->spans, key_of(sample, 0));
    struct row_key key = key_of(sample, sample->stack);

    if (!span || span->to_ns - span->from_ns < MIN_SPAN_NS || sample->to_ns <= sample->from_ns ||
        (!reading->takes_any_stack && !ranking_find(reading->trends, key)))
        return;

    struct stack_trend *trend = ranking_row(reading->trends, key);
    int64_t step_ns = (span->to_ns - span->from_ns) / STEPS;

    trend->span = span;
    trend->thread = sample->thread;
    trend->stack = sample->stack;
    trend->may_expire = sample->reason == REASON_SLEEP || sample->reason == REASON_NETWORK;
    for (int step = 0; step < STEPS; step++) {
        int64_t from_ns = span->from_ns + step * step_ns;
        int64_t within_ns = MIN(sample->to_ns, from_ns + step_ns) - MAX(sample->from_ns, from_ns);

        trend->amounts[step] += (double)sample->amount * (double)MAX(within_ns, 0) /
                                (double)(sample->to_ns - sample->from_ns) / (double)step_ns;
    }
}

/* Returns the growth from one step to the next, or 0 if it is not steady to the end. */
static double steady_slope(const double counts[STEPS], double *mean)
{
    const double middle = (STEPS - 1) / 2.0;
    const double spread = STEPS * (STEPS * STEPS - 1) / 12.0;
    double slope = 0;
    double squares = 0;

    *mean = 0;
    for (int step = 0; step < STEPS; step++) {
        *mean += counts[step] / STEPS;
        slope += (step - middle) * counts[step] / spread;
    }
    for (int step = 0; step < STEPS; step++) {
        squares += pow(counts[step] - *mean - slope * (step - middle), 2);
        if (step && counts[step - 1] - counts[step] > MAX_DIP_SHARE * slope * STEPS)
            return 0;
    }
    if (slope * STEPS < MAX(MIN_GROWTH, MIN_GROWTH_SHARE * *mean) ||
        counts[STEPS - 1] - counts[STEPS - 3] < slope / 2 ||
        slope < MIN_T_VALUE * sqrt(squares / (STEPS - 2) / spread))
        return 0;
    return slope;
}

static void take_leaks(struct task_symptoms *symptoms, struct store_reader *reader,
                       const struct trend_reading *reading)
{
    const GPtrArray *trends = ranking_rows(reading->trends);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();

    for (guint i = 0; i < trends->len; i++) {
        const struct stack_trend *trend = trends->pdata[i];
        double mean;
        double growth = STEPS * steady_slope(trend->amounts, &mean);
        double last_growth = trend->amounts[STEPS - 1] - trend->amounts[STEPS - 2];

        if (trend->may_expire && last_growth < growth / STEPS / 2)
            continue;
        /* What has ended leaks no more. */
        if (growth <= 0 || trend->span->to_ns < reading->run.to_ns - MIN_SPAN_NS / 2 ||
            store_stack_frames(reader, trend->stack, frames, NULL) < 0)
            continue;

        const struct frame *function = task_symptoms_function(frames, frames->len);

        if (!function)
            continue;

        struct task_symptom *row =
            task_symptoms_row(symptoms->leaks, trend->thread.process, function);

        row->noun = reading->takes_any_stack ? trend->thread.name : "threads";
        row->first += MAX(mean - growth / 2, 0);
        row->last += mean + growth / 2;
        row->span_ns = (double)(trend->span->to_ns - trend->span->from_ns);
        row->is_lasting |= !trend->may_expire || row->span_ns >= MAX_RAMP_NS;
        row->ranked.weight += growth * row->span_ns / 2;
    }
}

/* Only a stack at which many threads are blocked in the end can have leaked them. */
static void count_blocked(void *context, const struct stored_sample *sample)
{
    ((struct ranked *)ranking_row(context, key_of(sample, sample->stack)))->weight++;
}

static int choose_thread_stacks(struct store_reader *reader, const struct store_query *query,
                                struct trend_reading *reading, struct error *error)
{
    g_autoptr(Ranking) blocked = ranking_new(sizeof(struct ranked), NULL);
    int result = store_read_blocked(reader, query, count_blocked, blocked, error);
    const GPtrArray *rows = ranking_rows(blocked);

    for (guint i = 0; i < rows->len; i++)
        if (((struct ranked *)rows->pdata[i])->weight >= MIN_GROWTH)
            ranking_row(reading->trends, ((struct ranked *)rows->pdata[i])->key);
    return result;
}

static int read_kind(struct task_symptoms *symptoms, struct store_reader *reader,
                     enum sample_kind kind, struct store_span run, struct error *error)
{
    struct selection selection = *symptoms->answer.selection;
    struct store_query query = {&selection, (run.to_ns - run.from_ns) / STEPS / 2};
    g_autoptr(Ranking) spans = ranking_new(sizeof(struct process_span), NULL);
    g_autoptr(Ranking) trends = ranking_new(sizeof(struct stack_trend), NULL);
    struct trend_reading reading = {run, spans, trends, kind == KIND_TASKS};

    selection.kind = kind;
    selection.from_ns = run.from_ns;
    selection.to_ns = run.to_ns;
    ranking_set_cost(trends, (struct row_cost){reader});

    int result = kind == KIND_TASKS ? 0 : choose_thread_stacks(reader, &query, &reading, error);

    if (result == 0 && (kind == KIND_TASKS || ranking_rows(trends)->len))
        result = store_read_totals(reader, &query, 1U << kind, widen_span, &reading, error);
    if (result == 0 && ranking_rows(spans)->len)
        result = store_read_samples(reader, &query, add_sample, &reading, error);
    take_leaks(symptoms, reader, &reading);
    return result;
}

int task_symptoms_read_leaks(struct task_symptoms *symptoms, struct store_reader *reader,
                             struct error *error)
{
    const GArray *covered = symptoms->answer.quality.covered;

    if (!covered->len)
        return 0;

    const struct quality_span *last =
        &g_array_index(covered, struct quality_span, covered->len - 1);
    struct store_span run = {last->from_ns, last->to_ns};

    return read_kind(symptoms, reader, KIND_TASKS, run, error)
               ?: read_kind(symptoms, reader, KIND_OFFCPU, run, error);
}
