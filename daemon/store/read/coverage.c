/* Reads the coverage of a range: when collection ran, why it did not, and what was lost. */
#include "base/clock.h"
#include "store/read/read_losses.h"
#include "store/read/select.h"
#include "store/read/stand_in.h"

#define DEFAULT_PERIOD_NS (NS_PER_SECOND / 99)

enum {
    MAX_EVENTS = 1000,
    MAX_LOSSY_SPANS = 1000,
};

static const char no_history[] = "no history";
static const char behind[] = "behind";

static int compare_spans(const void *a, const void *b)
{
    const struct store_span *left = a;
    const struct store_span *right = b;

    return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

/* Sorts `spans` into `covered`, and joins those that are no more than `slack_ns` apart. */
static void join_spans(GArray *covered, GArray *spans, int64_t slack_ns)
{
    g_array_sort(spans, compare_spans);
    for (guint i = 0; i < spans->len; i++) {
        struct store_span span = g_array_index(spans, struct store_span, i);
        struct store_span *last =
            covered->len ? &g_array_index(covered, struct store_span, covered->len - 1) : NULL;

        if (last && span.from_ns - last->to_ns <= slack_ns)
            last->to_ns = MAX(last->to_ns, span.to_ns);
        else
            g_array_append_val(covered, span);
    }
}

static void describe_plan(struct store_coverage *coverage, const GArray *plan,
                          const struct selection *selection)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct store_span));
    double misplaced_ns = 0;

    for (guint i = 0; i < plan->len; i++) {
        const struct slice *slice = &g_array_index(plan, struct slice, i);
        struct store_span span = {MAX(slice->from_ns, selection->from_ns),
                                  MIN(slice->to_ns, selection->to_ns)};
        int64_t length_ns = slice->to_ns - slice->from_ns;

        if (span.from_ns >= span.to_ns)
            continue;
        g_array_append_val(spans, span);
        /* After the clock steps back, two runs cover the same time. Both count, as their samples
         * do. */
        coverage->covered_ns += MIN(selection_striped_ns(selection, span.from_ns, span.to_ns),
                                    INT64_MAX - coverage->covered_ns);
        double inside = (double)(span.to_ns - span.from_ns) / (double)length_ns;

        /* At worst a thread ran for all of the part inside the range, and none of the rest. */
        misplaced_ns += inside * (1 - inside) * (double)length_ns;
        if (slice->period_ns > 0 &&
            (!coverage->period_ns || (uint64_t)slice->period_ns < coverage->period_ns))
            coverage->period_ns = slice->period_ns;
        if (slice->tier == SLICE_BUCKET)
            continue;
        coverage->resolution_ns = MAX(coverage->resolution_ns, length_ns);
        coverage->resampled |= slice->resampled != 0;
        coverage->folded |= slice->folded != 0;
        coverage->prorated |= span.to_ns - span.from_ns < length_ns;
    }
    /* Requests give times in whole milliseconds, so they often cut off that much. */
    if (misplaced_ns > 2 * NS_PER_MS)
        coverage->averaging_error = misplaced_ns / (double)coverage->covered_ns;
    if (!coverage->period_ns)
        coverage->period_ns = DEFAULT_PERIOD_NS;
    join_spans(coverage->covered, spans, 0);
}

/* Why collection had stopped by then, or NULL if it is not known to have. */
static const char *reason_at(struct sql *sql, int64_t time_ns)
{
    uint64_t kind = sql_run(sql,
                            "SELECT kind + 1 FROM events WHERE time_ns <= ?1 AND kind <= ?2 AND "
                            "time_ns >= (SELECT ifnull(max(to_ns), ?1) FROM slices "
                            "            WHERE parent = 0 AND to_ns <= ?1) "
                            "ORDER BY time_ns DESC, rowid LIMIT 1",
                            SQL_VALUES(time_ns, STORE_EVENT_WRITE_FAILED));

    return kind && kind <= STORE_EVENT_KIND_COUNT ? store_event_names[kind - 1] : NULL;
}

/* The time after the newest data is a gap only as far as it has passed. Requests give times in
 * whole milliseconds, so a remainder of that size is none. */
static void add_last_gap(struct sql *sql, GArray *gaps, struct store_gap gap,
                         const struct selection *selection)
{
    gap.to_ns = MIN(gap.to_ns, selection->now_ns + selection->seconds_ns);
    gap.reason = sql_run(sql, "SELECT running FROM store", SQL_NO_VALUES) ? behind : no_history;
    if (gap.to_ns > gap.from_ns + NS_PER_MS)
        g_array_append_val(gaps, gap);
}

static void find_gaps(struct sql *sql, struct store_coverage *coverage,
                      const struct selection *selection)
{
    int64_t newest_ns =
        sql_run(sql, "SELECT max(to_ns) FROM slices WHERE parent = 0", SQL_NO_VALUES);
    struct store_gap gap = {selection->from_ns};

    for (guint i = 0; i <= coverage->covered->len && sql_alive(sql); i++) {
        struct store_span next = i < coverage->covered->len
                                     ? g_array_index(coverage->covered, struct store_span, i)
                                     : (struct store_span){selection->to_ns};

        gap.to_ns = next.from_ns;
        if (gap.from_ns < gap.to_ns) {
            gap.reason = reason_at(sql, gap.from_ns);
            if (!gap.reason && gap.from_ns < newest_ns)
                gap.reason = no_history;
            if (gap.reason)
                g_array_append_val(coverage->gaps, gap);
            else
                add_last_gap(sql, coverage->gaps, gap, selection);
        }
        gap.from_ns = next.to_ns;
    }
}

static void find_events(struct store_reader *reader, GArray *events,
                        const struct selection *selection)
{
    sqlite3_stmt *rows = sql_query(
        &reader->sql,
        "SELECT * FROM (SELECT time_ns, kind, value, text FROM events WHERE time_ns >= ? AND "
        "time_ns < ? AND kind BETWEEN 0 AND ? ORDER BY time_ns DESC LIMIT ?) ORDER BY time_ns",
        SQL_VALUES(selection->from_ns, selection->to_ns, STORE_EVENT_KIND_COUNT - 1, MAX_EVENTS));

    while (sql_next(&reader->sql, rows)) {
        struct store_event event = {sqlite3_column_int64(rows, 0), sqlite3_column_int(rows, 1),
                                    sqlite3_column_int64(rows, 2),
                                    reader_keep_text(reader, sql_text(rows, 3))};

        g_array_append_val(events, event);
    }
}

int store_read_coverage(struct store_reader *reader, const struct store_query *query,
                        struct store_coverage *coverage, struct error *error)
{
    g_autoptr(GArray) plan = reader_plan(reader, query, true);
    g_autoptr(GArray) lossy = g_array_new(FALSE, FALSE, sizeof(struct store_span));

    *coverage = (struct store_coverage){
        .covered = reader_new_array(reader, sizeof(struct store_span)),
        .gaps = reader_new_array(reader, sizeof(struct store_gap)),
        .losses = reader_new_array(reader, sizeof(struct store_loss)),
        .lossy = reader_new_array(reader, sizeof(struct store_span)),
        .events = reader_new_array(reader, sizeof(struct store_event)),
        .resolution_ns = NS_PER_MS,
    };
    if (reader->stand_in) {
        reader->stand_in->read_coverage(reader->stand_in, query, coverage);
    } else {
        describe_plan(coverage, plan, query->selection);
        find_gaps(&reader->sql, coverage, query->selection);
    }
    reader_find_losses(reader, query, plan, coverage, lossy);
    join_spans(coverage->lossy, lossy,
               query->selection->to_ns / MAX_LOSSY_SPANS -
                   query->selection->from_ns / MAX_LOSSY_SPANS);
    find_events(reader, coverage->events, query->selection);
    return sql_status(&reader->sql, error);
}
