/* Hands the selected rows of each series to a caller, in the shapes of reader.h. */
#include <math.h>

#include "base/clock.h"
#include "store/read/blocked.h"
#include "store/read/select.h"
#include "store/series/records.h"

struct reading {
    struct selector *selector;
    enum series_id series;
    void *context;
    bool as_totals;                  /* leave out stacks and labels */
    const struct long_wait *blocked; /* that the row was made from; or NULL */
    union {
        store_sample_visitor *sample;
        store_activity_visitor *activity;
        store_cpu_busy_visitor *cpu_busy;
        store_wakeup_visitor *wakeup;
        store_delay_visitor *delay;
    } visit;
};

/* Callers index tables with these values, and a store may be damaged or hostile. */
static unsigned below(uint64_t value, unsigned limit)
{
    return value < limit ? value : 0;
}

static void read_series(struct reading *reading, enum series_id series, unsigned kinds,
                        selected_visitor *visit)
{
    struct scan scan = selector_scan(reading->selector, series, visit, reading);

    reading->series = series;
    scan.kinds = kinds;
    selector_run(reading->selector, &scan);
}

static void describe_blocked(const struct reading *reading, struct stored_sample *sample)
{
    const struct long_wait *wait = reading->blocked;

    sample->is_older = wait->is_older;
    sample->is_held_by_process = wait->holder < 0;
    sample->lock = wait->lock;
    sample->holder = (struct stored_thread){
        NULL, wait->holder < 0 ? 0 - (uint32_t)wait->holder : (uint32_t)wait->holder,
        reader_name(reading->selector->reader, wait->holder_name)->text};
}

/* Returns whether any of the sample lies in the selection's stripe. */
static bool cut_to_stripe(const struct selection *selection, struct stored_sample *sample)
{
    int64_t to_ns = MAX(sample->to_ns, sample->from_ns + 1);
    int64_t inside_ns = selection_striped_ns(selection, sample->from_ns, to_ns);
    double share = (double)inside_ns / (double)(to_ns - sample->from_ns);

    if (share < 1) {
        sample->count = (uint64_t)round((double)sample->count * share);
        sample->amount = (uint64_t)round((double)sample->amount * share);
    }
    return inside_ns > 0;
}

static void visit_sample(void *context, const struct stored_thread *thread, const struct row *row)
{
    const struct reading *reading = context;
    bool is_total = reading->series == SERIES_TOTALS;
    const struct label_set *labels = NULL;

    if (!is_total && !selector_takes_labels(reading->selector, row->cells, &labels))
        return;
    const struct wait_object *object;

    if (!selector_takes_object(reading->selector, row->cells[SAMPLE_OBJECT],
                               row->cells[SAMPLE_PURPOSE], &object))
        return;
    struct stored_sample sample = {
        .thread = *thread,
        .from_ns = row->from_ns,
        .to_ns = row->to_ns,
        .kind = is_total ? row->cells[TOTAL_KIND] : series_kind(reading->series),
        .stack = reading->as_totals ? 0 : row->cells[SAMPLE_STACK],
        .labels = reading->as_totals ? NULL : labels,
        .count = row->cells[SAMPLE_COUNT],
        .amount = row->cells[SAMPLE_AMOUNT],
        .object = reading->as_totals ? NULL : object,
        .purpose = below(row->cells[SAMPLE_PURPOSE], PURPOSE_COUNT),
    };

    if (reading->selector->selection->stripe_ns &&
        !cut_to_stripe(reading->selector->selection, &sample))
        return;
    if (!reading->as_totals) {
        sample.count_step = row->cells[SAMPLE_COUNT_STEP];
        sample.amount_step = row->cells[SAMPLE_AMOUNT_STEP];
        sample.wait_ns =
            (int64_t)MIN(row->cells[SAMPLE_WAIT_US], INT64_MAX / NS_PER_US) * NS_PER_US;
    }
    if (sample_kinds[sample.kind].has_waits) {
        sample.state = below(row->cells[SAMPLE_STATE], STATE_COUNT);
        sample.reason = below(row->cells[SAMPLE_REASON], REASON_COUNT);
        if (!selection_takes_wait(reading->selector->selection, sample.state, sample.reason))
            return;
    } else if (kind_is_level(sample.kind)) {
        sample.source = below(row->cells[SAMPLE_STATE], INUSE_SOURCE_COUNT);
    } else if (sample_kinds[sample.kind].has_accuracy) {
        sample.accuracy = below(row->cells[SAMPLE_STATE], STORE_LOWER_BOUND + 1);
    }
    if (reading->blocked)
        describe_blocked(reading, &sample);
    reading->visit.sample(reading->context, &sample);
}

/* `series` is a mask of 1 << series. */
static void read_sample_series(struct reading *reading, unsigned series)
{
    for (enum series_id id = 0; id < SERIES_COUNT; id++)
        if (series & 1U << id)
            read_series(reading, id, 0, visit_sample);
}

int store_read_samples(struct store_reader *reader, const struct store_query *query,
                       store_sample_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .visit.sample = visit};

    selector_init(&selector, reader, query, true);
    read_sample_series(&reading, series_of_kinds(1U << query->selection->kind));
    return sql_status(&reader->sql, error);
}

int store_read_totals(struct store_reader *reader, const struct store_query *query, unsigned kinds,
                      store_sample_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .as_totals = true,
                              .visit.sample = visit};
    unsigned from_samples = 0;

    /* SERIES_TOTALS has no labels, objects or levels. */
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        if (query->selection->labels->len > 0 || query->selection->object || kind_is_level(kind))
            from_samples |= stored_kinds(kinds) & 1U << kind;
    selector_init(&selector, reader, query, false);
    if (stored_kinds(kinds) != from_samples)
        read_series(&reading, SERIES_TOTALS, stored_kinds(kinds), visit_sample);
    read_sample_series(&reading, series_of_kinds(from_samples));
    return sql_status(&reader->sql, error);
}

static void visit_activity(void *context, const struct stored_thread *thread, const struct row *row)
{
    const struct reading *reading = context;
    const uint64_t *cells = row->cells;
    struct stored_activity activity = {*thread, row->from_ns, row->to_ns};

    if (reading->series == SERIES_LATENCY) {
        activity.part = STORE_LATENCY;
        activity.counters.latency[below(cells[SPLIT_KEY], STORE_LATENCY_BINS)] = cells[SPLIT_VALUE];
    } else if (reading->series == SERIES_TENANCY) {
        activity.part = STORE_CPU_TIMES;
        activity.cpu = (struct store_cpu_time){cells[SPLIT_KEY], cells[SPLIT_VALUE]};
    } else {
        activity.part = STORE_COUNTERS;
        activity.named_ns = cells[COUNTER_NAMED_MS] * NS_PER_MS;
        activity.counters = (struct store_counters){
            .on_cpu_ns = cells[COUNTER_ON_CPU],
            .runnable_ns = cells[COUNTER_RUNNABLE],
            .sleeping_ns = cells[COUNTER_SLEEPING],
            .uninterruptible_ns = cells[COUNTER_UNINTERRUPTIBLE],
            .quota_ns = cells[COUNTER_QUOTA],
            .stolen_ns = cells[COUNTER_STOLEN],
            .switches_preempted = cells[COUNTER_SWITCHES_PREEMPTED],
            .switches_sleeping = cells[COUNTER_SWITCHES_SLEEPING],
            .switches_uninterruptible = cells[COUNTER_SWITCHES_UNINTERRUPTIBLE],
            .switches_other = cells[COUNTER_SWITCHES_OTHER],
            .migrations = cells[COUNTER_MIGRATIONS],
            .latency_max_ns = cells[COUNTER_LATENCY_MAX],
        };
    }
    reading->visit.activity(reading->context, &activity);
}

int store_read_activity(struct store_reader *reader, const struct store_query *query,
                        unsigned parts, store_activity_visitor *visit, void *context,
                        struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .visit.activity = visit};

    selector_init(&selector, reader, query, false);
    if (parts & STORE_COUNTERS)
        read_series(&reading, SERIES_COUNTERS, 0, visit_activity);
    if (parts & STORE_LATENCY)
        read_series(&reading, SERIES_LATENCY, 0, visit_activity);
    if (parts & STORE_CPU_TIMES)
        read_series(&reading, SERIES_TENANCY, 0, visit_activity);
    return sql_status(&reader->sql, error);
}

static void visit_cpu_busy(void *context, struct row *row)
{
    const struct reading *reading = context;

    reading->visit.cpu_busy(
        reading->context, (struct store_cpu_time){row->cells[SPLIT_KEY], row->cells[SPLIT_VALUE]});
}

int store_read_cpu_busy(struct store_reader *reader, const struct store_query *query,
                        store_cpu_busy_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .visit.cpu_busy = visit};

    selector_init(&selector, reader, query, false);
    selector_run(&selector, &(struct scan){&reader->sql, &reader->packer, SERIES_CPU_BUSY,
                                           .from_ns = query->selection->from_ns,
                                           .to_ns = query->selection->to_ns,
                                           .visit = visit_cpu_busy, .context = &reading});
    return sql_status(&reader->sql, error);
}

static void visit_wakeup(void *context, const struct stored_thread *thread, const struct row *row)
{
    const struct reading *reading = context;
    struct store_reader *reader = reading->selector->reader;
    unsigned reasons = reading->selector->selection->reasons;
    const uint64_t *waker = row->cells + WAKEUP_WAKER;
    struct stored_wakeup wakeup = {
        .thread = *thread,
        .stack = row->cells[WAKEUP_STACK],
        .reason = below(row->cells[WAKEUP_REASON], REASON_COUNT),
        .context = MIN(row->cells[WAKEUP_CONTEXT], STORE_WAKER_UNKNOWN),
        .waker = {NULL, waker[CELL_TID], reader_name(reader, waker[CELL_NAME])->text},
        .waker_stack = row->cells[WAKEUP_WAKER_STACK],
        .count = row->cells[WAKEUP_COUNT],
        .waited_ns = row->cells[WAKEUP_NS],
        .from_ns = row->from_ns,
        .to_ns = row->to_ns,
        .purpose = below(row->cells[WAKEUP_PURPOSE], PURPOSE_COUNT),
    };

    if (wakeup.context == STORE_WAKER_TASK)
        wakeup.waker.process = &reader_process(reader, waker[CELL_PROCESS])->process;
    if ((!reasons || (reasons & (1U << wakeup.reason))) &&
        selector_takes_object(reading->selector, row->cells[WAKEUP_OBJECT], wakeup.purpose,
                              &wakeup.object))
        reading->visit.wakeup(reading->context, &wakeup);
}

int store_read_wakeups(struct store_reader *reader, const struct store_query *query,
                       store_wakeup_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .visit.wakeup = visit};

    selector_init(&selector, reader, query, true);
    read_series(&reading, SERIES_WAKEUPS, 0, visit_wakeup);
    return sql_status(&reader->sql, error);
}

int store_read_holds(struct store_reader *reader, const struct store_query *query,
                     store_wakeup_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .visit.wakeup = visit};

    selector_init(&selector, reader, query, true);
    read_series(&reading, SERIES_HOLDS, 0, visit_wakeup);
    return sql_status(&reader->sql, error);
}

static void visit_delay(void *context, const struct stored_thread *thread, const struct row *row)
{
    const struct reading *reading = context;
    struct stored_delay delay = {
        .thread = *thread,
        .cause = MIN(row->cells[DELAY_CAUSE], STORE_CONTENTION_UNKNOWN),
        .count = row->cells[DELAY_COUNT],
        .delay_ns = row->cells[DELAY_NS],
    };

    if (delay.cause == STORE_CONTENTION_TASK)
        delay.contender =
            &reader_process(reading->selector->reader, row->cells[DELAY_CONTENDER])->process;
    reading->visit.delay(reading->context, &delay);
}

int store_read_delays(struct store_reader *reader, const struct store_query *query,
                      store_delay_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, .context = context, .visit.delay = visit};

    selector_init(&selector, reader, query, false);
    read_series(&reading, SERIES_DELAYS, 0, visit_delay);
    return sql_status(&reader->sql, error);
}

static int64_t end_of_plan(const struct selector *selector)
{
    return MIN(selector->selection->to_ns,
               g_array_index(selector->plan, struct slice, selector->plan->len - 1).to_ns);
}

static void visit_blocked(struct reading *reading, const struct long_wait *wait)
{
    struct row row =
        long_wait_row(wait, SERIES_OFFCPU, wait->since_ns, end_of_plan(reading->selector));
    struct stored_thread thread;

    reading->blocked = wait;
    if (row.to_ns - row.from_ns >= reading->selector->selection->min_wait_ns &&
        selector_takes(reading->selector, row.cells, &thread))
        visit_sample(reading, &thread, &row);
}

int store_read_blocked(struct store_reader *reader, const struct store_query *query,
                       store_sample_visitor *visit, void *context, struct error *error)
{
    g_auto(Selector) selector = {0};
    struct reading reading = {&selector, SERIES_OFFCPU, context, .visit.sample = visit};

    selector_init(&selector, reader, query, false);
    if (selector.plan->len) {
        int64_t run = g_array_index(selector.plan, struct slice, selector.plan->len - 1).run;
        g_autoptr(GArray) waits = blocked_waits_find(&reader->sql, run, end_of_plan(&selector));

        for (guint i = 0; i < waits->len; i++)
            visit_blocked(&reading, &g_array_index(waits, struct long_wait, i));
    }
    return sql_status(&reader->sql, error);
}
