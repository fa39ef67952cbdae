/* Loads, saves and chooses slices. */
#include "store/series/slices.h"

#include <string.h>

#include "base/clock.h"

enum {
    SLICE_COLUMNS = sizeof(struct slice) / sizeof(int64_t),
    PACKED_ROW_BYTES = 4,
    FORMAT_1_MINUTE_ROWS = 15000,
};

const int64_t slice_tier_ns[SLICE_TIERS] = {0, NS_PER_MINUTE, NS_PER_HOUR};

/* Folded slices are biased, so up to these ranges their children are read however large. */
static const int64_t unfolded_range_ns[SLICE_TIERS] = {0, 30 * NS_PER_MINUTE, 3 * NS_PER_HOUR};

static bool is_sound(const struct slice *slice)
{
    return slice->tier >= 0 && slice->tier < SLICE_TIERS && slice->from_ns >= 0 &&
           slice->from_ns < slice->to_ns;
}

GArray *slices_load(struct sql *sql, const char *select, const int64_t *values, size_t count)
{
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(struct slice));
    sqlite3_stmt *statement = sql_query(sql, select, values, count);

    while (sql_next(sql, statement)) {
        int64_t columns[SLICE_COLUMNS];
        struct slice slice;

        for (int i = 0; i < SLICE_COLUMNS; i++)
            columns[i] = sqlite3_column_int64(statement, i);
        memcpy(&slice, columns, sizeof(slice));
        if (is_sound(&slice))
            g_array_append_val(slices, slice);
        else
            sql_fail(sql, -EUCLEAN, "the store is corrupt: a slice of time makes no sense");
    }
    return slices;
}

bool slice_load(struct sql *sql, struct slice *slice, const char *select, const int64_t *values,
                size_t count)
{
    g_autoptr(GArray) slices = slices_load(sql, select, values, count);

    if (slices->len)
        *slice = g_array_index(slices, struct slice, 0);
    return slices->len;
}

size_t slices_alike(const GArray *slices, size_t first)
{
    const struct slice *alike = &g_array_index(slices, struct slice, first);
    size_t count = 1;

    while (first + count < slices->len && alike[count].run == alike->run &&
           alike[count].tier == alike->tier)
        count++;
    return count;
}

void slice_save(struct sql *sql, const struct slice *slice)
{
    int64_t columns[SLICE_COLUMNS];

    memcpy(columns, slice, sizeof(columns));
    sql_run(sql, "REPLACE INTO slices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            columns, SLICE_COLUMNS);
    sql_run(sql, "UPDATE store SET last_slice = max(last_slice, ?)", SQL_VALUES(slice->id));
}

void slice_insert_rows(struct sql *sql, int64_t slice, enum series_id id, const GArray *rows,
                       size_t first, size_t count)
{
    const struct series *series = &series_table[id];
    g_autofree char *insert = series_insert_sql(series);

    for (size_t i = first; i < first + count; i++) {
        const struct row *row = series_row_at(series, rows, i);
        int64_t values[1 + ROW_CELLS] = {slice};
        size_t used = 1;

        for (unsigned cell = 0; cell < series->width; cell++)
            if (series->columns[cell].name)
                values[used++] = row->cells[cell];
        sql_run(sql, insert, values, used);
    }
}

void slice_insert_packs(struct sql *sql, int64_t slice, enum series_id id, const GPtrArray *packs)
{
    for (guint i = 0; i < packs->len; i++) {
        const GByteArray *pack = g_ptr_array_index(packs, i);
        sqlite3_stmt *insert =
            sql_query(sql, "INSERT INTO packs VALUES (?, ?, ?)", SQL_VALUES(slice, id));

        sqlite3_bind_blob(insert, 3, pack->data, pack->len, SQLITE_STATIC);
        sql_finish(sql, insert);
    }
}

static bool has_children(const struct slice *slice, const struct plan_request *request)
{
    return MAX(request->from_ns, slice->from_ns) >= slice->detail_ns;
}

static bool is_too_long(const struct slice *slice, const struct plan_request *request)
{
    return slice->from_ns < request->from_ns || slice->to_ns > request->to_ns ||
           (request->step_ns && slice->to_ns - slice->from_ns > request->step_ns);
}

static bool hides_wanted_process(const struct slice *slice, const struct plan_request *request)
{
    const GArray *starts = request->short_starts;

    for (guint i = 0; slice->shares_runs && starts && i < starts->len; i++)
        if (g_array_index(starts, int64_t, i) >= slice->from_ns &&
            g_array_index(starts, int64_t, i) < slice->to_ns)
            return true;
    return false;
}

static bool must_unfold(const struct slice *slice, const struct plan_request *request)
{
    return slice->folded && request->max_stack_rows &&
           request->from_ns >= request->to_ns - unfolded_range_ns[slice->tier];
}

static bool is_inexact(const struct slice *slice)
{
    return slice->folded || slice->resampled;
}

static void add_children(struct sql *sql, GArray *slices, int64_t parent, int64_t below_tier,
                         const struct plan_request *request)
{
    g_autoptr(GArray) children = slices_load(
        sql, "SELECT * FROM slices WHERE parent = ? AND tier < ? AND to_ns > ? AND from_ns < ?",
        SQL_VALUES(parent, below_tier, request->from_ns, request->to_ns));

    g_array_append_vals(slices, children->data, children->len);
}

static int compare_slices(const void *a, const void *b)
{
    const struct slice *left = a;
    const struct slice *right = b;

    if (left->run != right->run)
        return left->run < right->run ? -1 : 1;
    return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

/* A pack's size is known without reading it, and its number of rows is not. */
static int64_t rows_of_children(struct sql *sql, const struct slice *slice)
{
    if (slice->tier == SLICE_HOUR)
        return sql_run(
            sql, "SELECT sum(iif(stack_rows < 0, ?, stack_rows)) FROM slices WHERE parent = ?",
            SQL_VALUES(FORMAT_1_MINUTE_ROWS, slice->id));
    return sql_run(sql,
                   "SELECT sum(length(data)) FROM slices JOIN packs ON slice = id "
                   "WHERE parent = ? AND series <= ?",
                   SQL_VALUES(slice->id, SERIES_WAKEUPS)) /
           PACKED_ROW_BYTES;
}

/* Whether the children of all the inexact slices of a tier can be read. Reading only some would
 * cost as much time and leave most of the error. */
static bool can_afford_children(struct sql *sql, const GArray *plan, enum slice_tier tier,
                                const struct plan_request *request)
{
    int64_t rows = 0;

    for (guint i = 0; i < plan->len && rows < request->max_stack_rows; i++) {
        const struct slice *slice = &g_array_index(plan, struct slice, i);

        if (slice->tier == tier && is_inexact(slice) && has_children(slice, request))
            rows += rows_of_children(sql, slice);
        else if (slice->tier != SLICE_BUCKET)
            rows += MAX(slice->stack_rows, 0);
    }
    return rows < request->max_stack_rows;
}

/* Returns the plan with slices of `tier` replaced by their children, where that is called for. */
static GArray *refine(struct sql *sql, const GArray *plan, enum slice_tier tier,
                      const struct plan_request *request)
{
    GArray *finer = g_array_new(FALSE, FALSE, sizeof(struct slice));
    bool wants_exact = can_afford_children(sql, plan, tier, request);

    for (guint i = 0; i < plan->len; i++) {
        const struct slice *slice = &g_array_index(plan, struct slice, i);

        if (slice->tier == tier && has_children(slice, request) &&
            (is_too_long(slice, request) || must_unfold(slice, request) ||
             hides_wanted_process(slice, request) || (wants_exact && is_inexact(slice))))
            add_children(sql, finer, slice->id, slice->tier, request);
        else
            g_array_append_vals(finer, slice, 1);
    }
    return finer;
}

GArray *slices_plan(struct sql *sql, const struct plan_request *request)
{
    g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(struct slice));

    if (request->from_ns < request->to_ns)
        add_children(sql, roots, SLICE_ROOT, SLICE_TIERS, request);
    g_autoptr(GArray) down_to_minutes = refine(sql, roots, SLICE_HOUR, request);
    GArray *plan = refine(sql, down_to_minutes, SLICE_MINUTE, request);

    g_array_sort(plan, compare_slices);
    return plan;
}
