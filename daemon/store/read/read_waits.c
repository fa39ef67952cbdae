/* Puts waits together from the table of long waits and from buckets' rows. A wait that crosses the
 * edge of a bucket is a row on each side, and both have its whole length. */
#include "store/read/read_waits.h"

#include "store/read/select.h"

/* For the first part of a wait that covers a whole bucket. Longer ones are long waits. */
#define LOOK_BACK_NS (15 * NS_PER_SECOND)

enum {
    SPAN_BYTES = 96
};

struct wait_reading {
    struct selector selector;
    store_wait_visitor *visit;
    void *context;
    int64_t run_end_ns;        /* of the long waits that are being read */
    enum store_wait_role role; /* likewise */
    const struct slice *slice; /* the bucket that is being read */
    /* By thread, arrays of struct store_span: repeated waits, whose parts are left out. */
    GHashTable *repeated;
    GHashTable *crossing; /* by thread, the last edge that a wait was seen to run up to */
};

static void *thread_key(const uint64_t *cells)
{
    return (void *)(cells[CELL_PROCESS] << 32 | (uint32_t)cells[CELL_TID]);
}

static void note_repeated(struct wait_reading *reading, const struct row *row,
                          struct store_span span)
{
    GArray *spans = g_hash_table_lookup(reading->repeated, thread_key(row->cells));

    if (!spans) {
        spans = g_array_new(FALSE, FALSE, sizeof(span));
        g_hash_table_insert(reading->repeated, thread_key(row->cells), spans);
    }
    g_array_append_val(spans, span);
    store_reader_charge(reading->selector.reader, SPAN_BYTES);
}

static bool is_repeated(const struct wait_reading *reading, const struct row *row, int64_t time_ns)
{
    const GArray *spans = g_hash_table_lookup(reading->repeated, thread_key(row->cells));

    for (guint i = 0; spans && i < spans->len; i++)
        if (time_ns >= g_array_index(spans, struct store_span, i).from_ns &&
            time_ns < g_array_index(spans, struct store_span, i).to_ns)
            return true;
    return false;
}

/* `wait` has its times, and `row` all else. */
static void deliver(struct wait_reading *reading, const struct row *row, struct stored_wait wait)
{
    struct selector *selector = &reading->selector;
    const struct selection *selection = selector->selection;
    const uint64_t *cells = row->cells;
    const struct label_set *labels;

    if (wait.length_ns < selection->min_wait_ns || wait.from_ns >= selection->to_ns ||
        wait.from_ns + wait.length_ns <= selection->from_ns || cells[SAMPLE_STATE] >= STATE_COUNT ||
        cells[SAMPLE_REASON] >= REASON_COUNT || cells[SAMPLE_PURPOSE] >= PURPOSE_COUNT)
        return;
    wait.stack = cells[SAMPLE_STACK];
    wait.state = cells[SAMPLE_STATE];
    wait.reason = cells[SAMPLE_REASON];
    wait.purpose = cells[SAMPLE_PURPOSE];
    if (selector_takes(selector, cells, &wait.thread) &&
        selection_takes_wait(selection, wait.state, wait.reason) &&
        selector_takes_labels(selector, cells, &labels) &&
        selector_takes_object(selector, cells[SAMPLE_OBJECT], wait.purpose, &wait.object))
        reading->visit(reading->context, &wait);
}

static void visit_long_wait(void *context, const struct long_wait *stored)
{
    struct wait_reading *reading = context;
    int64_t from_ns =
        stored->since_ns > 0 ? MIN(stored->since_ns, stored->from_ns) : stored->from_ns;
    int64_t to_ns = MIN(stored->to_ns, reading->run_end_ns);

    if (stored->role != reading->role || from_ns < 0 || from_ns >= to_ns)
        return;
    struct row row = long_wait_row(stored, SERIES_OFFCPU, from_ns, to_ns);

    if (is_repeated(reading, &row, from_ns + (to_ns - from_ns) / 2))
        return;
    if (stored->role == STORE_WAIT_REPEATED)
        note_repeated(reading, &row, (struct store_span){from_ns, to_ns});
    deliver(reading, &row,
            (struct stored_wait){
                .from_ns = from_ns,
                .length_ns = to_ns - from_ns,
                .weight_ns = to_ns - from_ns,
                .is_longer = stored->is_older || to_ns == reading->run_end_ns,
            });
}

/* Of the run that the plan has from `first` on. Returns the number of its slices. */
static size_t read_long_waits(struct wait_reading *reading, size_t first)
{
    const struct selection *selection = reading->selector.selection;
    const GArray *plan = reading->selector.plan;
    struct sql *sql = &reading->selector.reader->sql;
    int64_t run = g_array_index(plan, struct slice, first).run;
    size_t count = 1;

    while (first + count < plan->len && g_array_index(plan, struct slice, first + count).run == run)
        count++;
    reading->run_end_ns =
        sql_run(sql, "SELECT max(to_ns) FROM slices WHERE run = ?", SQL_VALUES(run));
    reading->role = STORE_WAIT_REPEATED;
    long_waits_visit(sql, run, SLICE_BUCKET, selection->from_ns, selection->to_ns, visit_long_wait,
                     reading);
    reading->role = STORE_WAIT_STACK;
    long_waits_visit(sql, run, SLICE_BUCKET, selection->from_ns, selection->to_ns, visit_long_wait,
                     reading);
    return count;
}

/* Of a wait that is cut, the first part that is read stands for the whole. Returns false for the
 * others. */
static bool place_part(struct wait_reading *reading, const struct row *row,
                       struct stored_wait *wait)
{
    const struct slice *slice = reading->slice;
    void *key = thread_key(row->cells);
    int64_t part_ns = wait->weight_ns;

    if (row->from_ns == slice->from_ns) {
        if ((intptr_t)g_hash_table_lookup(reading->crossing, key) == slice->from_ns) {
            if (row->to_ns == slice->to_ns)
                g_hash_table_insert(reading->crossing, key, (void *)slice->to_ns);
            return false;
        }
        if (row->to_ns < slice->to_ns)
            wait->from_ns =
                MAX(row->from_ns + part_ns - wait->length_ns, 0) / NS_PER_MS * NS_PER_MS;
    }
    wait->weight_ns = wait->length_ns;
    if (wait->from_ns >= slice->from_ns &&
        g_hash_table_insert(reading->crossing, key, (void *)slice->to_ns))
        store_reader_charge(reading->selector.reader, SPAN_BYTES);
    return true;
}

static void visit_row(void *context, struct row *row)
{
    struct wait_reading *reading = context;
    const struct slice *slice = reading->slice;

    if (row->cells[SAMPLE_AMOUNT] > INT64_MAX / 4 || wait_row_length_ns(row) > INT64_MAX / 4)
        return;
    struct stored_wait wait = {.from_ns = row->from_ns,
                               .length_ns = (int64_t)wait_row_length_ns(row),
                               .weight_ns = (int64_t)row->cells[SAMPLE_AMOUNT]};
    bool is_at_edge = row->from_ns == slice->from_ns ||
                      row->from_ns + wait.weight_ns + 2 * NS_PER_MS >= slice->to_ns;

    if (wait.weight_ns < wait.length_ns && is_at_edge && !place_part(reading, row, &wait))
        return;
    wait.length_ns = MIN(wait.length_ns, wait.weight_ns);
    if (!is_repeated(reading, row, wait.from_ns + wait.length_ns / 2))
        deliver(reading, row, wait);
}

int store_read_waits(struct store_reader *reader, const struct selection *selection,
                     store_wait_visitor *visit, void *context, struct error *error)
{
    g_autoptr(GHashTable) repeated =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) crossing = g_hash_table_new(NULL, NULL);
    struct wait_reading reading = {
        .visit = visit, .context = context, .repeated = repeated, .crossing = crossing};

    struct selection earlier = *selection;

    earlier.from_ns = MAX(selection->from_ns - LOOK_BACK_NS, 0);
    selector_init(&reading.selector, reader, &(struct store_query){selection, .step_ns = 1}, false);
    g_autoptr(GArray) buckets =
        reader_plan(reader, &(struct store_query){&earlier, .step_ns = 1}, false);
    const GArray *plan = reading.selector.plan;
    struct scan scan = {&reader->sql,       &reader->packer,    SERIES_OFFCPU,
                        .to_ns = INT64_MAX, .visit = visit_row, .context = &reading};

    for (size_t first = 0; first < plan->len;)
        first += read_long_waits(&reading, first);
    for (guint i = 0; i < buckets->len; i++) {
        reading.slice = &g_array_index(buckets, struct slice, i);
        if (reading.slice->tier == SLICE_BUCKET)
            scan_slice(&scan, reading.slice);
    }
    selector_clear(&reading.selector);
    return sql_status(&reader->sql, error);
}
