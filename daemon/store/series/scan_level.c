/* Finds the value of a level at one time: each process's last reading before it.
 *
 * A bucket holds the readings that were taken in it, so the search goes back through the buckets
 * for as long as a reading can hold. A minute or an hour holds the level at its own end, and so
 * ends the search. If the time lies inside one, that later level is the nearest that is known. */
#include "store/series/records.h"
#include "store/series/scan.h"

struct level_search {
    const struct scan *scan;
    int64_t oldest_ns;  /* a reading from before this has lapsed */
    GHashTable *latest; /* a process's ID to the time of its last reading so far */
    GArray *rows;       /* of the slice that is being read */
};

static int64_t latest_of(const struct level_search *search, const struct row *row)
{
    return (intptr_t)g_hash_table_lookup(search->latest, (void *)row->cells[CELL_PROCESS]);
}

static bool wants_process(void *context, uint64_t process)
{
    const struct scan *scan = ((const struct level_search *)context)->scan;

    return !scan->wants_process || scan->wants_process(scan->context, process);
}

static void note_row(void *context, struct row *row)
{
    struct level_search *search = context;
    int64_t read_ns = (int64_t)row->cells[LEVEL_READ_NS];

    if (read_ns < search->oldest_ns || read_ns < latest_of(search, row))
        return;
    g_hash_table_insert(search->latest, (void *)row->cells[CELL_PROCESS], (void *)read_ns);
    g_array_append_vals(search->rows, row, 1);
}

static bool find_slice_before(struct sql *sql, int64_t run, int64_t time_ns, struct slice *slice)
{
    g_autoptr(GArray) plan = slices_plan(sql, &(struct plan_request){time_ns - 1, time_ns, 1});

    for (guint i = 0; i < plan->len; i++) {
        *slice = g_array_index(plan, struct slice, i);
        if (slice->run == run)
            return true;
    }
    return false;
}

void scan_level(const struct scan *scan, int64_t run, int64_t end_ns)
{
    const struct series *series = &series_table[scan->series];
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) rows = series_new_rows(series);
    struct level_search search = {scan, end_ns - STORE_LEVEL_HOLD_NS, latest, rows};
    struct scan inner = {scan->sql,
                         scan->packer,
                         scan->series,
                         .to_ns = end_ns,
                         .wants_process = wants_process,
                         .visit = note_row,
                         .context = &search};
    struct slice slice = {.tier = SLICE_BUCKET, .from_ns = end_ns};

    while (slice.tier == SLICE_BUCKET && slice.from_ns > search.oldest_ns &&
           find_slice_before(scan->sql, run, slice.from_ns, &slice)) {
        scan_slice(&inner, &slice);
        for (guint i = 0; i < rows->len; i++) {
            struct row row = {0};

            memcpy(&row, series_row_at(series, rows, i), series_row_bytes(series));
            row.from_ns = row.to_ns = end_ns - 1;
            if ((int64_t)row.cells[LEVEL_READ_NS] == latest_of(&search, &row))
                scan->visit(scan->context, &row);
        }
        g_array_set_size(rows, 0);
    }
}
