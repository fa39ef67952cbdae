/* Copies a selection into a store of its own. IDs stay as they are, so links to a process work in
 * both, and only the dictionary entries that the copied rows use go along. */
#include "store/file/file.h"
#include "store/file/schema.h"
#include "store/read/select.h"
#include "store/series/aggregate.h"
#include "store/series/gc_bitmap.h"
#include "store/series/records.h"

struct snapshot {
    struct selector selector;
    struct store_file file;
    GHashTable *used[TABLE_COUNT]; /* sets of IDs */
    GHashTable *pids;
    const struct series *series; /* being copied, with its: */
    GArray *rows;
};

static void use(struct snapshot *snapshot, enum dictionary_table table, uint64_t id)
{
    if (table != TABLE_STACKS) {
        g_hash_table_add(snapshot->used[table], (void *)id);
        return;
    }
    while (id && g_hash_table_add(snapshot->used[TABLE_STACKS], (void *)id)) {
        struct stack_node node = reader_stack(snapshot->selector.reader, id);

        g_hash_table_add(snapshot->used[TABLE_FRAMES], (void *)node.frame);
        id = node.parent;
    }
}

static void use_row(struct snapshot *snapshot, const struct series *series, const struct row *row)
{
    for (unsigned i = 0; i < series->keys; i++)
        if (series->columns[i].role <= ROLE_STACK)
            use(snapshot, (enum dictionary_table)series->columns[i].role, row->cells[i]);
}

static void keep_row(void *context, struct row *row)
{
    struct snapshot *snapshot = context;

    use_row(snapshot, snapshot->series, row);
    g_array_append_vals(snapshot->rows, row, 1);
}

static void keep_selected(void *context, const struct stored_thread *thread, const struct row *row)
{
    struct snapshot *snapshot = context;
    struct row copy = *row;

    g_hash_table_add(snapshot->pids, GUINT_TO_POINTER(thread->process->about.pid));
    keep_row(snapshot, &copy);
}

static void add_busy_time(void *aggregate, struct row *row)
{
    row->cells[CELL_PROCESS] = row->cells[CELL_TID] = row->cells[CELL_NAME] = 0;
    aggregate_add(aggregate, &series_table[SERIES_CPU_BUSY], row);
}

/* A store of the whole host needs no busy time, since it has every process. A snapshot does. */
static void keep_busy_time(struct snapshot *snapshot, const struct slice *slice, struct scan scan)
{
    g_autoptr(GHashTable) aggregate = aggregate_new();
    GHashTableIter iterator;

    scan.series = SERIES_TENANCY;
    scan.visit = add_busy_time;
    scan.context = aggregate;
    scan_slice(&scan, slice);
    g_hash_table_iter_init(&iterator, aggregate);
    for (void *entry; g_hash_table_iter_next(&iterator, &entry, NULL);) {
        struct row *row = &((struct aggregate_entry *)entry)->row;

        row->from_ns = MAX(slice->from_ns, scan.from_ns);
        row->to_ns = MIN(slice->to_ns, scan.to_ns);
        keep_row(snapshot, row);
    }
}

static void copy_series(struct snapshot *snapshot, const struct slice *slice, enum series_id id)
{
    g_autoptr(GArray) rows = series_new_rows(&series_table[id]);
    struct scan scan = selector_scan(&snapshot->selector, id, keep_selected, snapshot);

    snapshot->series = &series_table[id];
    snapshot->rows = rows;
    scan.kinds = ~0U;
    /* These belong to the host, whichever processes are selected. */
    if (id == SERIES_LOSSES || id == SERIES_CPU_BUSY) {
        scan.wants_process = NULL;
        scan.visit = keep_row;
        scan.context = snapshot;
    }
    /* A reading from before the range may still hold in it. */
    if (series_is_level(snapshot->series) && slice->tier == SLICE_BUCKET &&
        slice->id == g_array_index(snapshot->selector.plan, struct slice, 0).id)
        scan_level(&scan, slice->run, MAX(slice->from_ns, scan.from_ns));
    scan_slice(&scan, slice);
    if (id == SERIES_CPU_BUSY && rows->len == 0)
        keep_busy_time(snapshot, slice, scan);
    if (slice->tier != SLICE_BUCKET) {
        slice_insert_rows(&snapshot->file.sql, slice->id, id, rows, 0, rows->len);
        return;
    }
    g_autoptr(GPtrArray) packs = pack_encode(scan.packer, snapshot->series, rows);

    slice_insert_packs(&snapshot->file.sql, slice->id, id, packs);
}

static void copy_slice(struct snapshot *snapshot, struct slice slice)
{
    const struct selection *selection = snapshot->selector.selection;

    for (enum series_id id = 0; id < (slice.tier ? SERIES_COUNT : SERIES_TOTALS); id++)
        copy_series(snapshot, &slice, id);
    slice.parent = SLICE_ROOT;
    slice.sealed = true;
    slice.from_ns = MAX(slice.from_ns, selection->from_ns);
    slice.detail_ns = slice.to_ns = MIN(slice.to_ns, selection->to_ns);
    slice_save(&snapshot->file.sql, &slice);
}

static void copy_wait(void *context, const struct long_wait *wait)
{
    struct snapshot *snapshot = context;
    struct row row = long_wait_row(wait, SERIES_OFFCPU, wait->from_ns, wait->from_ns);
    struct stored_thread thread;
    int64_t columns[LONG_WAIT_COLUMNS];

    if (!selector_takes(&snapshot->selector, row.cells, &thread))
        return;
    use_row(snapshot, &series_table[SERIES_OFFCPU], &row);
    row.cells[SAMPLE_OBJECT] = wait->holder_name;
    use_row(snapshot, &series_table[SERIES_OFFCPU], &row);
    memcpy(columns, wait, sizeof(columns));
    sql_run(&snapshot->file.sql, LONG_WAIT_INSERT, columns, LONG_WAIT_COLUMNS);
}

static void copy_current_row(struct sql *target, const char *insert, sqlite3_stmt *source)
{
    sqlite3_stmt *statement = sql_query(target, insert, SQL_NO_VALUES);

    for (int i = 0; statement && i < sqlite3_column_count(source); i++)
        sqlite3_bind_value(statement, i + 1, sqlite3_column_value(source, i));
    sql_finish(target, statement);
}

static int compare_ids(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

/* As a row of its own: the rest of its chain may be the stack of a process that is not selected. */
static void copy_stack_node(struct snapshot *snapshot, uint64_t id)
{
    struct stack_node node = reader_stack(snapshot->selector.reader, id);

    sql_run(&snapshot->file.sql, "INSERT INTO stacks (id, parent, frame) VALUES (?, ?, ?)",
            SQL_VALUES(id, node.parent, node.frame));
}

static void copy_dictionaries(struct snapshot *snapshot)
{
    /* Processes come first, because they use names. */
    static const char *const statements[TABLE_COUNT][2] = {
        {"SELECT * FROM processes WHERE id = ?",
         "INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
         "?, ?)"},
        {"SELECT * FROM names WHERE id = ?", "INSERT INTO names VALUES (?, ?)"},
        {NULL},
        {"SELECT * FROM frames WHERE id = ?",
         "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"},
    };
    struct sql *source = &snapshot->selector.reader->sql;

    for (int table = 0; table < TABLE_COUNT; table++) {
        g_autoptr(GList) ids =
            g_list_sort(g_hash_table_get_keys(snapshot->used[table]), compare_ids);

        for (GList *id = ids; id && !snapshot->file.sql.failure; id = id->next) {
            if (table == TABLE_STACKS) {
                copy_stack_node(snapshot, (uintptr_t)id->data);
                continue;
            }
            sqlite3_stmt *row =
                sql_query(source, statements[table][0], SQL_VALUES((intptr_t)id->data));

            if (!sql_next(source, row))
                continue;
            copy_current_row(&snapshot->file.sql, statements[table][1], row);
            for (int i = PROCESS_FIRST_NAME; table == TABLE_PROCESSES && i <= PROCESS_LAST_NAME;
                 i++)
                use(snapshot, TABLE_NAMES, sqlite3_column_int64(row, i));
            for (int i = PROCESS_ROLE; table == TABLE_PROCESSES && i < sqlite3_column_count(row);
                 i++)
                use(snapshot, TABLE_NAMES, sqlite3_column_int64(row, i));
        }
    }
}

/* The event that began a gap lies before a range that starts in it. */
static void copy_first_gap(struct snapshot *snapshot)
{
    const struct selection *selection = snapshot->selector.selection;
    struct store_coverage coverage;

    if (store_read_coverage(snapshot->selector.reader, &(struct store_query){selection}, &coverage,
                            NULL) < 0 ||
        coverage.gaps->len == 0)
        return;
    const struct store_gap *gap = &g_array_index(coverage.gaps, struct store_gap, 0);

    for (int kind = 0; kind < STORE_EVENT_KIND_COUNT; kind++)
        if (gap->from_ns == selection->from_ns && !g_strcmp0(gap->reason, store_event_names[kind]))
            sql_run(&snapshot->file.sql, "INSERT INTO events VALUES (?, ?, 0, '', 0)",
                    SQL_VALUES(gap->from_ns, kind));
}

static void copy_events(struct snapshot *snapshot)
{
    const struct selection *selection = snapshot->selector.selection;
    struct sql *source = &snapshot->selector.reader->sql;
    sqlite3_stmt *rows = sql_query(source, "SELECT * FROM events WHERE time_ns BETWEEN ? AND ?",
                                   SQL_VALUES(selection->from_ns, selection->to_ns));

    while (sql_next(source, rows)) {
        int kind = sqlite3_column_int(rows, 1);

        if ((kind != STORE_EVENT_OOM_KILL && kind != STORE_EVENT_PROBE) ||
            g_hash_table_contains(snapshot->pids, GUINT_TO_POINTER(sqlite3_column_int(rows, 2))))
            copy_current_row(&snapshot->file.sql, "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
                             rows);
    }
    copy_first_gap(snapshot);
}

static void copy_facts(struct snapshot *snapshot, const struct selection *selection)
{
    struct sql *source = &snapshot->selector.reader->sql;
    struct sql *target = &snapshot->file.sql;
    sqlite3_stmt *rows = sql_query(source, "SELECT * FROM cpus", SQL_NO_VALUES);

    while (sql_next(source, rows))
        copy_current_row(target, "INSERT INTO cpus VALUES (?, ?, ?, ?)", rows);
    rows = sql_query(source, "SELECT host FROM store", SQL_NO_VALUES);
    while (sql_next(source, rows))
        copy_current_row(target,
                         "UPDATE store SET host = ?, "
                         "watermark_ns = (SELECT ifnull(max(to_ns), 0) FROM slices)",
                         rows);
    sql_script(target,
               "CREATE TABLE snapshot (from_ns INT, to_ns INT, link TEXT, watermark_ns INT)");
    sqlite3_stmt *insert =
        sql_query(target, "INSERT INTO snapshot SELECT ?, ?, ?, watermark_ns FROM store",
                  SQL_VALUES(selection->from_ns, selection->to_ns));

    if (insert)
        sqlite3_bind_text(insert, 3, selection->open ?: "/", -1, SQLITE_TRANSIENT);
    sql_finish(target, insert);
}

/* One stretch of time, with the processes of both `part` and `also`. */
static void copy_part(struct snapshot *snapshot, struct store_reader *reader,
                      const struct store_query *part, const struct selection *also)
{
    const struct selection *selection = part->selection;

    selector_init(&snapshot->selector, reader, part, true);
    snapshot->selector.also = also;
    const GArray *plan = snapshot->selector.plan;

    for (guint i = 0; i < plan->len && !snapshot->file.sql.failure; i++)
        copy_slice(snapshot, g_array_index(plan, struct slice, i));
    for (size_t first = 0, count; first < plan->len; first += count) {
        const struct slice *slices = &g_array_index(plan, struct slice, first);

        count = slices_alike(plan, first);
        long_waits_visit(&reader->sql, slices->run, slices->tier,
                         MAX(slices->from_ns, selection->from_ns),
                         MIN(slices[count - 1].to_ns, selection->to_ns), copy_wait, snapshot);
    }
    copy_events(snapshot);
    selector_clear(&snapshot->selector);
}

/* Two ranges that overlap, or cut the same slice, can only be copied as one. */
static bool are_joined(struct store_reader *reader, const struct store_query *a,
                       const struct store_query *b)
{
    g_autoptr(GArray) first = reader_plan(reader, a, true);
    g_autoptr(GArray) second = reader_plan(reader, b, true);

    for (guint i = 0; i < first->len; i++)
        for (guint j = 0; j < second->len; j++)
            if (g_array_index(first, struct slice, i).id ==
                g_array_index(second, struct slice, j).id)
                return true;
    return a->selection->from_ns <= b->selection->to_ns &&
           b->selection->from_ns <= a->selection->to_ns;
}

static void copy_ranges(struct snapshot *snapshot, struct store_reader *reader,
                        const struct selection *selection)
{
    const struct selection *base = selection->base;
    struct selection whole = *selection;
    struct store_query own = {&whole, detail_for(selection), .max_rows = 1};
    struct store_query other = {base, base ? detail_for(base) : 0, .max_rows = 1};

    if (base && are_joined(reader, &own, &other)) {
        g_autoptr(GArray) any_thread = g_array_new(FALSE, FALSE, sizeof(uint32_t));

        whole.from_ns = MIN(whole.from_ns, base->from_ns);
        whole.to_ns = MAX(whole.to_ns, base->to_ns);
        if (selection_has(base, "thread") || selection_has(base, "tid")) {
            whole.thread = NULL;
            whole.tids = any_thread;
        }
        copy_part(snapshot, reader, &own, base);
        return;
    }
    if (base)
        copy_part(snapshot, reader, &other, NULL);
    copy_part(snapshot, reader, &own, NULL);
}

static void copy_all(struct snapshot *snapshot, struct store_reader *reader,
                     const struct selection *selection, uint64_t max_bytes)
{
    if (max_bytes)
        store_file_limit_database(&snapshot->file, max_bytes);
    sql_script(&snapshot->file.sql, "BEGIN");
    copy_ranges(snapshot, reader, selection);
    copy_dictionaries(snapshot);
    copy_facts(snapshot, selection);
    sql_script(&snapshot->file.sql, "COMMIT");
}

/* In memory, so that the daemon writes no file that --max-size does not count. */
static void open_in_memory(struct sql *sql)
{
    sql_open(sql, ":memory:", SQLITE_OPEN_READWRITE, NULL);
    /* This keeps the pages in one block, which can be written out without a copy. */
    sqlite3_deserialize(sql->db, "main", NULL, 0, 0,
                        SQLITE_DESERIALIZE_RESIZEABLE | SQLITE_DESERIALIZE_FREEONCLOSE);
    schema_migrate(&store_schema, sql);
}

static int write_pages(struct sql *sql, FILE *out, struct error *error)
{
    sqlite3_int64 size = 0;
    const uint8_t *pages = sqlite3_serialize(sql->db, "main", &size, SQLITE_SERIALIZE_NOCOPY);

    if (!pages)
        return error_set(error, -ENOMEM, "out of memory; select less");
    fwrite(pages, 1, (size_t)size, out);
    return 0;
}

int store_write_snapshot(struct store_reader *reader, const struct selection *selection, FILE *out,
                         uint64_t max_bytes, struct error *error)
{
    struct snapshot snapshot = {.pids = g_hash_table_new(NULL, NULL)};

    for (int table = 0; table < TABLE_COUNT; table++)
        snapshot.used[table] = g_hash_table_new(NULL, NULL);
    open_in_memory(&snapshot.file.sql);
    copy_all(&snapshot, reader, selection, max_bytes);

    int result = sql_status(reader->sql.failure ? &reader->sql : &snapshot.file.sql, error)
                     ?: write_pages(&snapshot.file.sql, out, error);

    if (result == -ENOSPC)
        result = error_set(error, -EFBIG,
                           "the snapshot is too big for its limit: select a "
                           "shorter range or fewer processes");
    sql_close(&snapshot.file.sql);
    for (int table = 0; table < TABLE_COUNT; table++)
        g_hash_table_unref(snapshot.used[table]);
    g_hash_table_unref(snapshot.pids);
    return result;
}
