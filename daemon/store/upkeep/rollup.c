/* Rolls buckets into a minute, or minutes into an hour. It first finds the short runs to merge.
 * Then, one series after another, it gathers the children's rows, downsamples them if they are too
 * many, and writes them. The new slice is hidden until one last transaction gives it its children,
 * so no reader and no crash sees half of it. */
#include <malloc.h>

#include "store/series/aggregate.h"
#include "store/series/records.h"
#include "store/series/scan.h"
#include "store/upkeep/downsample.h"
#include "store/upkeep/maintenance.h"
#include "store/upkeep/short_runs.h"

enum {
    RETENTION_SLICES = 10, /* at least so many of the top tier fit in the retention */
    MIN_ROW_UNIT = 50,
    WRITE_STEP_ROWS = 2048,
    /* An hour takes in one new process for so much of the size limit, and no more than this. */
    BYTES_PER_NEW_PROCESS = 8 << 10,
    MAX_NEW_PROCESSES = 20000,
    MAX_KILLS_KEPT = 16,
};

/* For each unit of a series' `row_allowance`, a slice gets one row for so much of the size limit.
 */
static const uint64_t bytes_per_row_unit[SLICE_TIERS] = {0, 4 << 20, 2 << 20};
#define DEFAULT_LIMIT_BYTES (UINT64_C(2) << 30)

struct rollup {
    struct slice slice;
    GArray *children;
    struct short_runs *short_runs;
    guint listed; /* children whose processes it has been told */
    enum series_id series;
    guint gathered;        /* children */
    GHashTable *aggregate; /* while gathering and downsampling */
    struct downsample *downsample;
    GArray *rows; /* while writing */
    guint written;
    uint64_t killed; /* the process whose last reading is being gathered */
};

void rollup_free(struct rollup *rollup)
{
    g_array_unref(rollup->children);
    short_runs_free(rollup->short_runs);
    g_clear_pointer(&rollup->downsample, downsample_free);
    g_clear_pointer(&rollup->aggregate, g_hash_table_unref);
    g_clear_pointer(&rollup->rows, g_array_unref);
    g_free(rollup);
}

const struct slice *rollup_slice(const struct rollup *rollup)
{
    return &rollup->slice;
}

static uint64_t size_limit(const struct store_writer *writer)
{
    return writer->file.limit_bytes ? writer->file.limit_bytes : DEFAULT_LIMIT_BYTES;
}

/* The coarsest tier that is made. A slice expires as a whole, so it must be short beside the
 * retention. */
static enum slice_tier rollup_top_tier(const struct store_writer *writer)
{
    int64_t retention_ns = writer->options.retention_ns;
    enum slice_tier tier = SLICE_HOUR;

    while (retention_ns && slice_tier_ns[tier] * RETENTION_SLICES > retention_ns)
        tier--;
    return tier;
}

/* Whether more children of a run may yet come for the time before `end_ns`. */
static bool may_grow(struct store_writer *writer, const struct slice *last, int64_t end_ns)
{
    const GList *held = writer->buckets.queue.head;

    return last->to_ns < end_ns &&
           (last->run == writer->buckets.run ||
            (held && ((const struct bucket *)held->data)->slice.run == last->run));
}

/* Each process that is not merged keeps its rows, so an hour in which many start is cut into parts.
 * That bounds the memory and the room that one roll-up takes. Returns how many of the minutes make
 * the first part. */
static guint cut_at_churn(struct store_writer *writer, const struct slice *minutes, guint count)
{
    int64_t left = MIN(size_limit(writer) / BYTES_PER_NEW_PROCESS, MAX_NEW_PROCESSES);
    guint taken = 1;

    for (; taken < count && minutes[taken].new_processes <= left; taken++)
        left -= minutes[taken].new_processes;
    return taken;
}

static GArray *find_children(struct store_writer *writer, enum slice_tier tier, bool early)
{
    struct sql *sql = &writer->file.sql;
    struct slice first;

    if (!slice_load(sql, &first,
                    "SELECT * FROM slices WHERE parent = 0 AND tier = ? AND sealed "
                    "ORDER BY id LIMIT 1",
                    SQL_VALUES(tier - 1)))
        return NULL;
    int64_t end_ns = first.from_ns - first.from_ns % slice_tier_ns[tier] + slice_tier_ns[tier];
    g_autoptr(GArray) children =
        slices_load(sql,
                    "SELECT * FROM slices WHERE parent = 0 AND tier = ? AND sealed AND run = ? AND "
                    "from_ns < ? ORDER BY id LIMIT 60",
                    SQL_VALUES(tier - 1, first.run, end_ns));
    const struct slice *slices = (const void *)children->data;
    guint count = 1;

    while (count < children->len && slices[count].from_ns == slices[count - 1].to_ns)
        count++;
    if (tier == SLICE_HOUR)
        count = cut_at_churn(writer, slices, count);
    if (sql->failure ||
        (!early && count == children->len && may_grow(writer, &slices[count - 1], end_ns)))
        return NULL;
    return g_array_set_size(g_steal_pointer(&children), count);
}

bool rollup_begin(struct store_writer *writer, enum slice_tier tier, bool early)
{
    GArray *children = tier <= rollup_top_tier(writer) ? find_children(writer, tier, early) : NULL;

    if (!children)
        return false;
    struct slice slice = g_array_index(children, struct slice, children->len - 1);

    slice.id = ++writer->buckets.last_slice;
    slice.tier = tier;
    slice.stack_rows = 0;
    slice.parent = SLICE_HIDDEN;
    slice.from_ns = slice.detail_ns = g_array_index(children, struct slice, 0).from_ns;
    /* Only a wait that began a whole slice earlier stays in `waits`. It is then long enough to be
     * kept as long as this tier, and no child has it in its rows. */
    slice.waits_from_ns = slice.from_ns - slice_tier_ns[tier];
    slice.waits_to_ns = slice.to_ns;
    for (guint i = 0; i < children->len; i++) {
        const struct slice *child = &g_array_index(children, struct slice, i);

        slice.period_ns = MIN(slice.period_ns, child->period_ns);
        slice.folded |= child->folded;
        slice.shares_runs |= child->shares_runs;
        slice.resampled |= child->resampled;
    }
    writer->rollup = g_memdup2(
        &(struct rollup){slice, children, short_runs_new(&slice), .aggregate = aggregate_new()},
        sizeof(struct rollup));
    return true;
}

static void note_process(void *context, struct row *row)
{
    struct store_writer *writer = context;

    short_runs_note(writer->rollup->short_runs, &writer->file.sql, row->cells[CELL_PROCESS]);
}

/* Every process has counters for the time in which it lives. */
static void list_processes(struct store_writer *writer, struct rollup *rollup)
{
    struct scan scan = {&writer->file.sql,  &writer->buckets.packer, SERIES_COUNTERS,
                        .to_ns = INT64_MAX, .visit = note_process,   .context = writer};

    /* Outside a transaction, each look at a process would lock and unlock the file. */
    sql_run(scan.sql, "BEGIN", SQL_NO_VALUES);
    scan_slice(&scan, &g_array_index(rollup->children, struct slice, rollup->listed++));
    sql_run(scan.sql, "COMMIT", SQL_NO_VALUES);
    if (rollup->listed == rollup->children->len)
        short_runs_share(rollup->short_runs, &writer->dictionary, &writer->file, &rollup->slice);
}

static void add_row(void *context, struct row *row)
{
    struct rollup *rollup = context;
    const struct series *series = &series_table[rollup->series];

    row_coarsen(series, row);
    if (rollup->slice.shares_runs)
        short_runs_rewrite(rollup->short_runs, series, row);
    aggregate_add(rollup->aggregate, series, row);
}

static size_t max_rows(const struct store_writer *writer, const struct rollup *rollup)
{
    return series_table[rollup->series].row_allowance *
           MAX(size_limit(writer) / bytes_per_row_unit[rollup->slice.tier], MIN_ROW_UNIT);
}

static void start_writing(struct rollup *rollup)
{
    rollup->rows = aggregate_rows(rollup->aggregate, &series_table[rollup->series]);
    rollup->written = 0;
    if (series_table[rollup->series].row_allowance)
        rollup->slice.stack_rows += rollup->rows->len;
    g_hash_table_remove_all(rollup->aggregate);
}

static bool is_process(void *context, uint64_t process)
{
    return process == ((const struct rollup *)context)->killed;
}

/* A level lapses soon after its process ends. The last reading of one that was killed for lack of
 * memory is kept all the same. */
static void gather_last_readings(struct store_writer *writer, struct rollup *rollup,
                                 struct scan scan)
{
    g_autoptr(GArray) kills = g_array_new(false, false, sizeof(int64_t[2]));
    sqlite3_stmt *rows = sql_query(
        scan.sql,
        "SELECT id, exited_ns FROM processes WHERE oom_killed AND exited_ns > ? AND exited_ns < ? "
        "ORDER BY exited_ns DESC LIMIT ?",
        SQL_VALUES(rollup->slice.from_ns, rollup->slice.to_ns - STORE_LEVEL_HOLD_NS,
                   MAX_KILLS_KEPT));

    while (sql_next(scan.sql, rows))
        g_array_append_vals(
            kills, (int64_t[]){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)}, 1);
    scan.wants_process = is_process;
    for (guint i = 0; i < kills->len; i++) {
        const int64_t *kill = (const int64_t *)(void *)kills->data + 2 * i;

        rollup->killed = kill[0];
        scan_level(&scan, rollup->slice.run, kill[1]);
    }
}

static void gather(struct store_writer *writer, struct rollup *rollup)
{
    struct scan scan = {&writer->file.sql, &writer->buckets.packer, rollup->series,   ~0U, 0,
                        INT64_MAX,         .visit = add_row,        .context = rollup};

    if (series_is_level(&series_table[rollup->series])) {
        scan_level(&scan, rollup->slice.run, rollup->slice.to_ns);
        if (rollup->slice.tier == SLICE_HOUR)
            gather_last_readings(writer, rollup, scan);
    } else if (rollup->gathered < rollup->children->len) {
        scan_slice(&scan, &g_array_index(rollup->children, struct slice, rollup->gathered++));
        return;
    }
    scan_waits(&scan, rollup->children, &rollup->slice);
    rollup->downsample = downsample_new(rollup->aggregate, &series_table[rollup->series],
                                        max_rows(writer, rollup), rollup->slice.id);
    if (!rollup->downsample)
        start_writing(rollup);
}

static void downsample(struct rollup *rollup)
{
    GHashTable *fewer = downsample_step(rollup->downsample);

    if (!fewer)
        return;
    g_clear_pointer(&rollup->downsample, downsample_free);
    g_hash_table_unref(rollup->aggregate);
    rollup->aggregate = fewer;
    rollup->slice.resampled = true;
    start_writing(rollup);
}

static void write_rows(struct store_writer *writer, struct rollup *rollup)
{
    size_t count = MIN(rollup->rows->len - rollup->written, WRITE_STEP_ROWS);

    if (count) {
        store_file_begin(&writer->file);
        slice_save(&writer->file.sql, &rollup->slice);
        slice_insert_rows(&writer->file.sql, rollup->slice.id, rollup->series, rollup->rows,
                          rollup->written, count);
        store_file_commit(&writer->file);
    }
    rollup->written += count;
    if (rollup->written < rollup->rows->len)
        return;
    g_clear_pointer(&rollup->rows, g_array_unref);
    rollup->gathered = 0;
    rollup->series++;
}

static void finish(struct store_writer *writer, struct rollup *rollup)
{
    struct sql *sql = &writer->file.sql;

    rollup->slice.parent = SLICE_ROOT;
    store_file_begin(&writer->file);
    slice_save(sql, &rollup->slice);
    for (guint i = 0; i < rollup->children->len; i++)
        sql_run(sql, "UPDATE slices SET parent = ? WHERE id = ?",
                SQL_VALUES(rollup->slice.id, g_array_index(rollup->children, struct slice, i).id));
    store_file_commit(&writer->file);
    g_clear_pointer(&writer->rollup, rollup_free);
    /* The aggregates were many small blocks, which the allocator would keep. */
    malloc_trim(0);
}

void rollup_step(struct store_writer *writer)
{
    struct rollup *rollup = writer->rollup;

    if (rollup->listed < rollup->children->len)
        list_processes(writer, rollup);
    else if (rollup->series == SERIES_COUNT)
        finish(writer, rollup);
    else if (rollup->rows)
        write_rows(writer, rollup);
    else if (rollup->downsample)
        downsample(rollup);
    else
        gather(writer, rollup);
}
