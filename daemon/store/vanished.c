/* Ends the processes that exited while no daemon was there to see it. */
#include "store/write/writer_state.h"
#include "store/writer.h"

void store_writer_end_vanished(struct store_writer *writer, store_alive_fn *is_alive, void *context)
{
    struct sql *sql = &writer->file.sql;
    g_autoptr(GHashTable) live_pids = live_list_pids(&writer->live);
    sqlite3_stmt *rows = sql_query(
        sql, "SELECT id, identity, pid, started_ns FROM processes WHERE exited_ns = 0 AND pid > 0",
        SQL_NO_VALUES);

    while (sql_next(sql, rows)) {
        uint32_t pid = sqlite3_column_int64(rows, 2);
        int64_t started_ns = sqlite3_column_int64(rows, 3);

        if (live_has(&writer->live, sqlite3_column_int64(rows, 1)))
            continue;
        /* Another identity with this PID means an exec, or a new process. */
        if (!g_hash_table_contains(live_pids, GUINT_TO_POINTER(pid)) &&
            is_alive(context, pid, started_ns))
            continue;
        write_queue_add(writer->write_queue, "UPDATE processes SET exited_ns = ? WHERE id = ?",
                        SQL_VALUES(MAX(writer->status.watermark_ns, started_ns + 1),
                                   sqlite3_column_int64(rows, 0)),
                        NULL);
    }
}
