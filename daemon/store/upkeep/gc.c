/* Removes the processes, names, frames and stacks that nothing uses, while recording goes on.
 *
 * It marks what is in memory, then what each slice and wait refers to, and then deletes the rest
 * in steps. Meanwhile the dictionary, whose caches start empty, marks all that it hands out. */
#include <stdlib.h>

#include "store/series/scan.h"
#include "store/series/stack_chain.h"
#include "store/upkeep/maintenance.h"

enum {
    STEP_ROWS = 4096,
    /* A collection is due once the history that has expired is a quarter of the detail that is
     * kept. */
    DUE_PARTS = 4,
    /* A collection reads the whole store. To bound its cost, the next waits for this much time, or
     * for one new entry, for so many rows that the last one read. */
    NS_PER_ROW = 400000,
    ROWS_PER_ENTRY = 16,
};

struct gc {
    int64_t slice; /* the last that was marked in full */
    enum series_id series;
    bool slices_done;
    struct long_wait wait; /* the last that was marked */
    bool waits_done;
    size_t table;  /* in `tables` */
    int64_t below; /* what is left of that */
    struct gc_bitmap *bitmap;
    int64_t rows; /* read so far */
};

/* Reads a row, and returns whether it is in use. If so, it marks what the row refers to. */
typedef bool row_keeper(struct gc_bitmap *bitmap, enum dictionary_table table, sqlite3_stmt *row);

/* A chain stays whole while any of its nodes is in use. */
static bool keep_chain(struct gc_bitmap *bitmap, enum dictionary_table table, sqlite3_stmt *row)
{
    struct stack_chain chain;
    bool is_used = false;

    stack_chain_read(row, &chain);
    for (uint64_t i = 0; i <= chain.last - chain.first; i++)
        is_used |= gc_bitmap_has(bitmap, TABLE_STACKS, chain.first + i);
    if (!is_used)
        return false;
    gc_bitmap_set(bitmap, TABLE_STACKS, chain.parent);
    for (uint64_t i = 0; i <= chain.last - chain.first; i++)
        gc_bitmap_set(bitmap, TABLE_FRAMES, chain.frames[i]);
    return true;
}

/* For a row that is its ID, and then any names that it uses. */
static bool keep_entry(struct gc_bitmap *bitmap, enum dictionary_table table, sqlite3_stmt *row)
{
    if (!gc_bitmap_has(bitmap, table, sqlite3_column_int64(row, 0)))
        return false;
    for (int i = 1; i < sqlite3_column_count(row); i++)
        gc_bitmap_set(bitmap, TABLE_NAMES, sqlite3_column_int64(row, i));
    return true;
}

/* A row refers only to rows that come later in this order, with each table read backwards. */
static const struct {
    enum dictionary_table table;
    const char *select;
    const char *delete;
    row_keeper *keep;
} tables[] = {
    {TABLE_STACKS,
     "SELECT " STACK_CHAIN_COLUMNS " FROM stacks WHERE id < ? ORDER BY id DESC LIMIT ?",
     "DELETE FROM stacks WHERE id = ?", keep_chain},
    {TABLE_FRAMES, "SELECT id FROM frames WHERE id < ? ORDER BY id DESC LIMIT ?",
     "DELETE FROM frames WHERE id = ?", keep_entry},
    {TABLE_PROCESSES,
     "SELECT id, name, parent_name, exe, cgroup, unit, container, runtime, note, role, pod, "
     "namespace, container_name, workload FROM processes WHERE id < ? ORDER BY id DESC LIMIT ?",
     "DELETE FROM processes WHERE id = ?", keep_entry},
    {TABLE_NAMES, "SELECT id FROM names WHERE id < ? ORDER BY id DESC LIMIT ?",
     "DELETE FROM names WHERE id = ?", keep_entry},
};

static bool is_due(struct sql *sql)
{
    int64_t garbage_ns = sql_run(sql, "SELECT garbage_ns FROM store", SQL_NO_VALUES);

    return garbage_ns &&
           garbage_ns * DUE_PARTS >=
               sql_run(sql,
                       "SELECT (SELECT clock_ns FROM slices WHERE tier = 0 ORDER BY id DESC) - "
                       "(SELECT clock_ns FROM slices WHERE tier = 0 ORDER BY id)",
                       SQL_NO_VALUES);
}

static uint64_t entries_given(const struct store_writer *writer)
{
    uint64_t entries = 0;

    for (int table = 0; table < TABLE_COUNT; table++)
        entries += writer->dictionary.last_ids[table];
    return entries;
}

static bool is_affordable(struct store_writer *writer)
{
    const struct gc_debt *debt = &writer->gc_debt;

    return llabs(writer->latest_ns - debt->ended_ns) / NS_PER_ROW >= debt->rows ||
           entries_given(writer) - debt->entries >= (uint64_t)debt->rows / ROWS_PER_ENTRY ||
           store_file_is_at_limit(&writer->file);
}

void gc_start(struct store_writer *writer)
{
    struct gc_bitmap *bitmap = gc_bitmap_new(writer->dictionary.last_ids);

    writer->gc = g_memdup2(&(struct gc){.wait.class = -1, .below = INT64_MAX, .bitmap = bitmap},
                           sizeof(struct gc));
    writer->dictionary.bitmap = bitmap;
    dictionary_trim(&writer->dictionary, true);
    live_trim(&writer->live);
    live_mark(&writer->live, bitmap);
    buckets_mark(&writer->buckets, bitmap);
    thinning_mark(&writer->thinning, bitmap);
}

static bool start_after_queue(struct store_writer *writer)
{
    if (writer->write_queue->len)
        write_queue_write_some(writer->write_queue, &writer->file);
    if (!writer->write_queue->len)
        gc_start(writer);
    return true;
}

bool gc_begin(struct store_writer *writer)
{
    return is_due(&writer->file.sql) && is_affordable(writer) && start_after_queue(writer);
}

bool gc_could_make_room(struct store_writer *writer)
{
    return !writer->problem.message[0] &&
           sql_run(&writer->file.sql, "SELECT garbage_ns FROM store", SQL_NO_VALUES) > 0;
}

bool gc_begin_early(struct store_writer *writer)
{
    return gc_could_make_room(writer) && start_after_queue(writer);
}

void gc_cancel(struct store_writer *writer)
{
    g_clear_pointer(&writer->dictionary.bitmap, gc_bitmap_free);
    g_clear_pointer(&writer->gc, g_free);
}

static void mark_row(void *context, struct row *row)
{
    struct gc *gc = context;

    gc->rows++;
    gc_bitmap_set_row(gc->bitmap, &series_table[gc->series], row);
}

/* Goes through the slices by rising ID, so those that are written meanwhile are not missed. */
static void mark_slice(struct store_writer *writer, struct gc *gc)
{
    struct slice slice;
    struct scan scan = {&writer->file.sql,  &writer->buckets.packer, gc->series,
                        .to_ns = INT64_MAX, .visit = mark_row,       .context = gc};

    if (!slice_load(scan.sql, &slice, "SELECT * FROM slices WHERE id > ? ORDER BY id LIMIT 1",
                    SQL_VALUES(gc->slice))) {
        gc->slices_done = true;
        return;
    }
    scan_slice(&scan, &slice);
    /* Totals refer to nothing that samples do not. */
    if (++gc->series == SERIES_TOTALS) {
        gc->series = 0;
        gc->slice = slice.id;
    }
}

static void mark_waits(struct sql *sql, struct gc *gc)
{
    struct long_wait *wait = &gc->wait;
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT * FROM waits WHERE (class, run, to_ns, id) > (?, ?, ?, ?) "
                  "ORDER BY class, run, to_ns, id LIMIT ?",
                  SQL_VALUES(wait->class, wait->run, wait->to_ns, wait->id, STEP_ROWS));

    gc->waits_done = true;
    while (sql_next(sql, rows)) {
        *wait = long_wait_read(rows);
        gc_bitmap_set(gc->bitmap, TABLE_PROCESSES, wait->process);
        gc_bitmap_set(gc->bitmap, TABLE_NAMES, wait->name);
        gc_bitmap_set(gc->bitmap, TABLE_NAMES, wait->labels);
        gc_bitmap_set(gc->bitmap, TABLE_NAMES, wait->request_labels);
        gc_bitmap_set(gc->bitmap, TABLE_NAMES, wait->object);
        gc_bitmap_set(gc->bitmap, TABLE_NAMES, wait->holder_name);
        gc_bitmap_set(gc->bitmap, TABLE_STACKS, wait->stack);
        gc->waits_done = false;
    }
}

static void delete_unmarked(struct store_file *file, struct gc *gc)
{
    struct sql *sql = &file->sql;
    __auto_type table = &tables[gc->table];
    g_autoptr(GArray) unused = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *rows = sql_query(sql, table->select, SQL_VALUES(gc->below, STEP_ROWS));
    int64_t started_at = gc->below;

    while (unused->len < MIN(file->batch_rows, STEP_ROWS / 4) && sql_next(sql, rows)) {
        gc->rows++;
        gc->below = sqlite3_column_int64(rows, 0);
        if (!table->keep(gc->bitmap, table->table, rows))
            g_array_append_val(unused, gc->below);
    }
    sqlite3_reset(rows);
    if (gc->below == started_at) {
        gc->table++;
        gc->below = INT64_MAX;
    }
    store_file_begin(file);
    for (guint i = 0; i < unused->len; i++)
        sql_run(sql, table->delete, SQL_VALUES(g_array_index(unused, int64_t, i)));
    if (gc->table == G_N_ELEMENTS(tables))
        sql_run(sql, "UPDATE store SET garbage_ns = 0", SQL_NO_VALUES);
    store_file_commit(file);
}

void gc_step(struct store_writer *writer)
{
    struct gc *gc = writer->gc;

    if (!gc->slices_done)
        mark_slice(writer, gc);
    else if (!gc->waits_done)
        mark_waits(&writer->file.sql, gc);
    else
        delete_unmarked(&writer->file, gc);
    if (gc->table < G_N_ELEMENTS(tables))
        return;
    writer->gc_debt = (struct gc_debt){gc->rows, writer->latest_ns, entries_given(writer)};
    gc_cancel(writer);
}
