/* Lists and names unnamed frames. A frame keeps its row, ID and stored identity, so no stack
 * changes, and a running daemon finds it as before. */
#include "store/read/rename.h"

#include "store/read/reader_state.h"

enum {
    BUSY_TIMEOUT_MS = 30000,
    BATCH = 200, /* the daemon waits for the lock only briefly */
    PAUSE_US = 20000,
};

int store_list_unnamed(const char *path, GPtrArray **result, struct error *error)
{
    g_autoptr(StoreReader) reader = NULL;
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(g_free);
    int status = store_reader_open(path, 0, &reader, error);

    if (status < 0)
        return status;
    sqlite3_stmt *rows = sql_query(&reader->sql,
                                   "SELECT " FRAME_COLUMNS ", identity FROM frames "
                                   "WHERE kind = ? AND flags & ? ORDER BY build_id, module",
                                   SQL_VALUES(FRAME_NATIVE, FRAME_UNNAMED));

    while (sql_next(&reader->sql, rows)) {
        struct frame stored = frame_from_row(rows);
        struct frame *frame = frame_copy(&stored);

        frame->identity = sqlite3_column_int64(rows, sqlite3_column_count(rows) - 1);
        g_ptr_array_add(frames, frame);
    }
    if (!reader->sql.failure)
        *result = g_steal_pointer(&frames);
    return sql_status(&reader->sql, error);
}

static void rename_frame(struct sql *sql, const struct store_renaming *renaming)
{
    const struct frame *frame = renaming->named;
    const char *texts[] = {frame->name, frame->signature, frame->file, frame->module,
                           frame->build_id};
    const int64_t values[] = {renaming->identity, frame->kind, frame->category,   frame->tier,
                              frame->flags,       frame->line, frame->first_line, frame->offset};
    sqlite3_stmt *update = sql_query(sql,
                                     "UPDATE frames SET (" FRAME_COLUMNS ") = "
                                     "(?2, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE identity = ?1",
                                     values, G_N_ELEMENTS(values));

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        sqlite3_bind_text(update, G_N_ELEMENTS(values) + i + 1, texts[i], -1, SQLITE_STATIC);
    sql_finish(sql, update);
}

int store_rename_frames(const char *path, const struct store_renaming *renamings, size_t count,
                        struct error *error)
{
    g_autoptr(StoreReader) reader = NULL;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_auto(Sql) sql = {0};
    int status = store_reader_open(path, 0, &reader, error);

    if (status < 0)
        return status;
    g_clear_pointer(&reader, store_reader_close);
    sql_open(&sql, absolute, SQLITE_OPEN_READWRITE, NULL);
    sqlite3_busy_timeout(sql.db, BUSY_TIMEOUT_MS);
    for (size_t first = 0; first < count && !sql.failure; first += BATCH) {
        if (first)
            g_usleep(PAUSE_US);
        sql_script(&sql, "BEGIN IMMEDIATE");
        for (size_t i = first; i < MIN(first + BATCH, count); i++)
            rename_frame(&sql, &renamings[i]);
        sql_script(&sql, "COMMIT");
    }
    if (sql.failure)
        return error_set(error, sql.failure, "cannot write names to %s: %s%s", path,
                         sql.error.message,
                         sql.failure == -EACCES ? "; run this as the store's owner" : "");
    return 0;
}
