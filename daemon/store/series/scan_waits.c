/* Turns long waits into rows. A long wait is stored once, in the table `waits`, and a bucket holds
 * no part of it. A minute or an hour relies on `waits` only for those that began well before it and
 * outlast it. It has its share of the others in its own rows, so that they can expire. */
#include <string.h>

#include "base/clock.h"
#include "profile/kind.h"
#include "store/series/records.h"
#include "store/series/scan.h"

struct wait_scan {
    const struct scan *scan;
    const struct slice *slices; /* of one run and tier */
    size_t count;
    const struct slice *parent;
};

enum slice_tier long_wait_class(int64_t from_ns, int64_t to_ns)
{
    enum slice_tier tier = SLICE_HOUR;

    while (tier > SLICE_BUCKET && to_ns - from_ns < slice_tier_ns[tier])
        tier--;
    return tier;
}

struct long_wait long_wait_read(sqlite3_stmt *statement)
{
    int64_t columns[LONG_WAIT_COLUMNS];
    struct long_wait wait;

    for (int i = 0; i < LONG_WAIT_COLUMNS; i++)
        columns[i] = sqlite3_column_int64(statement, i);
    memcpy(&wait, columns, sizeof(wait));
    return wait;
}

void long_waits_visit(struct sql *sql, int64_t run, int64_t lowest_class, int64_t from_ns,
                      int64_t to_ns, void (*visit)(void *context, const struct long_wait *wait),
                      void *context)
{
    for (int64_t class = lowest_class; class < SLICE_TIERS; class ++) {
        /* A class has a longest wait, so one that overlaps the range ends soon after it. That lets
         * the query use the primary key. */
        int64_t latest_ns = class == SLICE_HOUR || to_ns > WAIT_OPEN_NS - NS_PER_HOUR
                                ? WAIT_OPEN_NS
                                : to_ns + slice_tier_ns[class + 1];
        sqlite3_stmt *waits = sql_query(sql,
                                        "SELECT * FROM waits WHERE class = ? AND run = ? "
                                        "AND to_ns > ? AND to_ns <= ? AND from_ns < ?",
                                        SQL_VALUES(class, run, from_ns, latest_ns, to_ns));

        while (sql_next(sql, waits)) {
            struct long_wait wait = long_wait_read(waits);

            visit(context, &wait);
        }
    }
}

static unsigned counter_of(int64_t state)
{
    if (state == STATE_RUNNABLE)
        return COUNTER_RUNNABLE;
    return state == STATE_UNINTERRUPTIBLE ? COUNTER_UNINTERRUPTIBLE : COUNTER_SLEEPING;
}

struct row long_wait_row(const struct long_wait *wait, enum series_id series, int64_t from_ns,
                         int64_t to_ns)
{
    struct row row = {from_ns, to_ns, {wait->process, wait->tid, wait->name}};
    uint64_t length_ns = (uint64_t)to_ns - from_ns;

    if (series == SERIES_COUNTERS) {
        row.cells[counter_of(wait->state)] = length_ns;
        row.cells[COUNTER_QUOTA] = wait->reason == REASON_QUOTA ? length_ns : 0;
        row.cells[COUNTER_NAMED_MS] = wait->from_ns / NS_PER_MS;
        return row;
    }
    row.cells[SAMPLE_STACK] = series == SERIES_TOTALS ? KIND_OFFCPU : wait->stack;
    row.cells[SAMPLE_STATE] = wait->state;
    row.cells[SAMPLE_REASON] = wait->reason;
    row.cells[SAMPLE_LABELS] = wait->labels;
    row.cells[SAMPLE_REQUEST_LABELS] = wait->request_labels;
    row.cells[SAMPLE_OBJECT] = wait->object;
    row.cells[SAMPLE_PURPOSE] = wait->purpose;
    row.cells[SAMPLE_COUNT] = from_ns == wait->from_ns;
    row.cells[SAMPLE_AMOUNT] = length_ns;
    return row;
}

static bool leaves(const struct slice *slice, const struct long_wait *wait)
{
    return wait->from_ns <= slice->waits_from_ns && wait->to_ns >= slice->waits_to_ns;
}

static void deliver(const struct scan *scan, const struct long_wait *wait, int64_t from_ns,
                    int64_t to_ns)
{
    from_ns = MAX(from_ns, MAX(scan->from_ns, wait->from_ns));
    to_ns = MIN(to_ns, MIN(scan->to_ns, wait->to_ns));
    if (from_ns < to_ns) {
        struct row row = long_wait_row(wait, scan->series, from_ns, to_ns);

        scan->visit(scan->context, &row);
    }
}

static size_t first_ending_after(const struct wait_scan *state, int64_t time_ns)
{
    size_t low = 0;
    size_t high = state->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (state->slices[middle].to_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Gives one row for each stretch of adjacent slices. */
static void visit_wait(void *context, const struct long_wait *wait)
{
    const struct wait_scan *state = context;
    const struct scan *scan = state->scan;
    int64_t from_ns = 0;
    int64_t to_ns = 0;

    if (wait->role != (scan->series == SERIES_COUNTERS ? STORE_WAIT_COUNTERS : STORE_WAIT_STACK) ||
        (state->parent && leaves(state->parent, wait)) ||
        (scan->wants_process && !scan->wants_process(scan->context, wait->process)))
        return;
    if (scan->series != SERIES_COUNTERS && scan->min_wait_ns &&
        (wait->to_ns == WAIT_OPEN_NS ? state->slices[state->count - 1].to_ns : wait->to_ns) -
                wait->from_ns <
            scan->min_wait_ns)
        return;
    for (size_t i = first_ending_after(state, wait->from_ns);
         i < state->count && state->slices[i].from_ns < wait->to_ns; i++) {
        const struct slice *slice = &state->slices[i];

        if (!leaves(slice, wait))
            continue;
        if (slice->from_ns != to_ns) {
            deliver(scan, wait, from_ns, to_ns);
            from_ns = slice->from_ns;
        }
        to_ns = slice->to_ns;
    }
    deliver(scan, wait, from_ns, to_ns);
}

void scan_waits(const struct scan *scan, const GArray *slices, const struct slice *parent)
{
    if (scan->series != SERIES_COUNTERS && scan->series != SERIES_OFFCPU &&
        !(scan->series == SERIES_TOTALS && (scan->kinds & (1U << KIND_OFFCPU))))
        return;
    for (size_t first = 0, count; first < slices->len; first += count) {
        const struct slice *alike = &g_array_index(slices, struct slice, first);

        count = slices_alike(slices, first);
        long_waits_visit(scan->sql, alike->run, alike->tier, MAX(alike->from_ns, scan->from_ns),
                         MIN(alike[count - 1].to_ns, scan->to_ns), visit_wait,
                         &(struct wait_scan){scan, alike, count, parent});
    }
}
