/* Reads the packs of a bucket and the rows of a minute or an hour. */
#include "store/series/scan.h"

static bool is_wanted(const struct scan *scan, uint64_t process)
{
    return !scan->wants_process || scan->wants_process(scan->context, process);
}

/* Rounding to milliseconds can put a row just outside its slice. */
static void keep_inside(struct row *row, const struct slice *slice)
{
    bool instant = row->from_ns == row->to_ns;

    row->from_ns = CLAMP(row->from_ns, slice->from_ns, slice->to_ns - 1);
    row->to_ns = instant ? row->from_ns : CLAMP(row->to_ns, row->from_ns, slice->to_ns);
}

static void scan_packs(const struct scan *scan, const struct slice *slice, enum series_id id)
{
    const struct series *series = &series_table[id];
    sqlite3_stmt *packs =
        sql_query(scan->sql, "SELECT data FROM packs WHERE slice = ? AND series = ?",
                  SQL_VALUES(slice->id, id));

    while (sql_alive(scan->sql) && sql_next(scan->sql, packs)) {
        const void *data = sqlite3_column_blob(packs, 0);
        int count = pack_decode(scan->packer, series, data, sqlite3_column_bytes(packs, 0));

        if (count < 0)
            sql_fail(scan->sql, count, "the store is corrupt: a bucket cannot be unpacked");
        for (int i = 0; i < count; i++) {
            struct row row;

            pack_row(scan->packer, series, count, i, &row);
            if (!is_wanted(scan, row.cells[CELL_PROCESS]))
                continue;
            if (id == SERIES_OFFCPU && wait_row_length_ns(&row) < (uint64_t)scan->min_wait_ns)
                continue;
            keep_inside(&row, slice);
            if (!row_cut(series, &row, scan->from_ns, scan->to_ns))
                continue;
            if (scan->series == SERIES_TOTALS)
                row.cells[TOTAL_KIND] = series_kind(id);
            scan->visit(scan->context, &row);
        }
    }
}

static bool is_wanted_kind(const struct scan *scan, uint64_t kind)
{
    return kind < KIND_COUNT && kind_is_stored(kind) && !kind_is_level(kind) &&
           (scan->kinds & (1U << kind));
}

static void scan_rows(const struct scan *scan, const struct slice *slice, bool format_1)
{
    const struct series *series = &series_table[scan->series];
    g_autofree char *select = series_select_sql(series, format_1);
    sqlite3_stmt *rows = sql_query(scan->sql, select, SQL_VALUES(slice->id, 0));

    while (sql_next(scan->sql, rows)) {
        struct row row = {.from_ns = slice->from_ns, .to_ns = slice->to_ns};
        int column = 0;

        for (unsigned cell = 0; cell < series->width; cell++)
            if (series->columns[cell].name)
                row.cells[cell] = sqlite3_column_int64(rows, column++);
        if (!is_wanted(scan, row.cells[CELL_PROCESS])) {
            if (row.cells[CELL_PROCESS] < INT64_MAX)
                rows = sql_query(scan->sql, select,
                                 SQL_VALUES(slice->id, row.cells[CELL_PROCESS] + 1));
        } else if ((scan->series != SERIES_TOTALS || is_wanted_kind(scan, row.cells[TOTAL_KIND])) &&
                   row_cut(series, &row, scan->from_ns, scan->to_ns)) {
            scan->visit(scan->context, &row);
        }
    }
}

void scan_slice(const struct scan *scan, const struct slice *slice)
{
    if (!sql_alive(scan->sql))
        return;
    if (slice->tier != SLICE_BUCKET) {
        if (scan->min_wait_ns && (scan->series == SERIES_OFFCPU || scan->series == SERIES_TOTALS))
            return;
        scan_rows(scan, slice, false);
        if (series_table[scan->series].format_1_table)
            scan_rows(scan, slice, true);
    } else if (scan->series != SERIES_TOTALS) {
        scan_packs(scan, slice, scan->series);
    } else {
        for (enum series_id id = 0; id < SERIES_COUNT; id++)
            if (is_wanted_kind(scan, series_kind(id)))
                scan_packs(scan, slice, id);
    }
}
