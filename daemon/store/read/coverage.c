/* What an answer rests on: when collection ran, why it did not, and what was lost. */
#include <string.h>

#include "base/clock.h"
#include "store/read/select.h"

#define DEFAULT_PERIOD_NS (NS_PER_SECOND / 99)

enum {
    MAX_EVENTS = 1000
};

static const char no_history[] = "no history";

struct loss_count {
    struct store_reader *reader;
    unsigned kinds;
    GArray *losses;
    double lost;
    double kept;
};

static int compare_spans(const void *a, const void *b)
{
    const struct store_span *left = a;
    const struct store_span *right = b;

    return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

static void join_spans(GArray *covered, GArray *spans)
{
    g_array_sort(spans, compare_spans);
    for (guint i = 0; i < spans->len; i++) {
        struct store_span span = g_array_index(spans, struct store_span, i);
        struct store_span *last =
            covered->len ? &g_array_index(covered, struct store_span, covered->len - 1) : NULL;

        if (last && span.from_ns <= last->to_ns)
            last->to_ns = MAX(last->to_ns, span.to_ns);
        else
            g_array_append_val(covered, span);
    }
}

static void describe_plan(struct store_coverage *coverage, const GArray *plan,
                          const struct selection *selection)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct store_span));

    for (guint i = 0; i < plan->len; i++) {
        const struct slice *slice = &g_array_index(plan, struct slice, i);
        struct store_span span = {MAX(slice->from_ns, selection->from_ns),
                                  MIN(slice->to_ns, selection->to_ns)};
        int64_t length_ns = slice->to_ns - slice->from_ns;

        if (span.from_ns >= span.to_ns)
            continue;
        g_array_append_val(spans, span);
        /* Time that came twice counts twice, as its samples do. */
        coverage->covered_ns += MIN(span.to_ns - span.from_ns, INT64_MAX - coverage->covered_ns);
        if (slice->period_ns > 0 &&
            (!coverage->period_ns || (uint64_t)slice->period_ns < coverage->period_ns))
            coverage->period_ns = slice->period_ns;
        if (slice->tier == SLICE_BUCKET)
            continue;
        coverage->resolution_ns = MAX(coverage->resolution_ns, length_ns);
        coverage->folded |= slice->folded != 0;
        coverage->prorated |= span.to_ns - span.from_ns < length_ns;
    }
    if (!coverage->period_ns)
        coverage->period_ns = DEFAULT_PERIOD_NS;
    join_spans(coverage->covered, spans);
}

/* Why collection had stopped by then, or NULL if it is not known to have. */
static const char *reason_at(struct sql *sql, int64_t time_ns)
{
    uint64_t kind = sql_run(sql,
                            "SELECT kind + 1 FROM events WHERE time_ns <= ?1 AND kind <= ?2 AND "
                            "time_ns >= (SELECT max(to_ns) FROM slices "
                            "            WHERE parent = 0 AND to_ns <= ?1) "
                            "ORDER BY time_ns DESC, rowid LIMIT 1",
                            SQL_VALUES(time_ns, STORE_EVENT_WRITE_FAILED));

    return kind && kind <= STORE_EVENT_KIND_COUNT ? store_event_names[kind - 1] : NULL;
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
            /* Time after the newest data is no gap while collection goes on. */
            if (!gap.reason && gap.from_ns < newest_ns)
                gap.reason = no_history;
            if (gap.reason)
                g_array_append_val(coverage->gaps, gap);
        }
        gap.from_ns = next.to_ns;
    }
}

static bool concerns(const char *name, unsigned kinds)
{
    for (int kind = KIND_CPU; kind <= KIND_FAULTS; kind++) {
        size_t length = strlen(sample_kind_names[kind]);

        if ((kinds & (1U << kind)) && !strncmp(name, sample_kind_names[kind], length) &&
            (!name[length] || name[length] == '_'))
            return true;
    }
    return false;
}

static void count_loss(void *context, struct row *row)
{
    struct loss_count *count = context;
    struct store_loss loss = {reader_name(count->reader, row->cells[CELL_NAME])->text,
                              row->cells[LOSS_LOST]};

    if (concerns(loss.name, count->kinds)) {
        count->lost += loss.count;
        count->kept += row->cells[LOSS_KEPT];
    }
    for (guint i = 0; i < count->losses->len; i++) {
        struct store_loss *known = &g_array_index(count->losses, struct store_loss, i);

        if (known->name == loss.name) {
            known->count += loss.count;
            return;
        }
    }
    if (loss.count)
        g_array_append_val(count->losses, loss);
}

static void find_losses(struct store_reader *reader, struct store_coverage *coverage,
                        const GArray *plan, const struct selection *selection)
{
    struct loss_count count = {reader, stored_kinds(1U << selection->kind), coverage->losses};
    struct scan scan = {&reader->sql,
                        &reader->packer,
                        SERIES_LOSSES,
                        .from_ns = selection->from_ns,
                        .to_ns = selection->to_ns,
                        .visit = count_loss,
                        .context = &count};

    for (guint i = 0; i < plan->len; i++)
        scan_slice(&scan, &g_array_index(plan, struct slice, i));
    if (count.lost > 0)
        coverage->lost_share = count.lost / (count.lost + count.kept);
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

    *coverage = (struct store_coverage){
        .covered = reader_new_array(reader, sizeof(struct store_span)),
        .gaps = reader_new_array(reader, sizeof(struct store_gap)),
        .losses = reader_new_array(reader, sizeof(struct store_loss)),
        .events = reader_new_array(reader, sizeof(struct store_event)),
        .resolution_ns = NS_PER_MS,
    };
    describe_plan(coverage, plan, query->selection);
    find_gaps(&reader->sql, coverage, query->selection);
    find_losses(reader, coverage, plan, query->selection);
    find_events(reader, coverage->events, query->selection);
    return sql_status(&reader->sql, error);
}
