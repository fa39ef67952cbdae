/* Looks processes up by what they ran, whenever that was. */
#include "store/read/runs.h"

#include "base/clock.h"
#include "store/read/reader_state.h"

enum {
    MAX_PROCESSES = 500,
    MAX_LONG_RUNS = 100
};

static int add_rows(struct store_reader *reader, sqlite3_stmt *rows, GPtrArray *processes,
                    struct error *error)
{
    while (sql_next(&reader->sql, rows))
        g_ptr_array_add(processes, &reader_process(reader, sqlite3_column_int64(rows, 0))->process);
    return sql_status(&reader->sql, error);
}

int store_read_earlier_runs(struct store_reader *reader, const struct stored_process *process,
                            GPtrArray *runs, struct error *error)
{
    const char *name = process->about.name;
    int64_t stem_length = g_utf8_strlen(name, (gssize)MAX(strcspn(name, "0123456789"), 1));

    return add_rows(
        reader,
        sql_query(
            &reader->sql,
            "WITH alike AS (SELECT p.id, max(p.started_ns, p.exited_ns) AS seen_ns, "
            "iif(p.exited_ns, p.exited_ns, own.started_ns) - p.started_ns AS life_ns, "
            "p.exited_ns BETWEEN 1 AND p.started_ns + ?3 AS is_brief "
            "FROM processes p, processes own WHERE own.id = ?1 AND NOT p.runs "
            "AND (p.exe OR NOT own.exe) AND p.started_ns < own.started_ns AND (p.exe = own.exe "
            "OR (p.unit = own.unit AND p.parent_pid = 1) OR p.name IN "
            "(SELECT id FROM names WHERE substr(text, 1, ?2) = (SELECT substr(text, 1, ?2) "
            "FROM names WHERE id = (SELECT name FROM processes WHERE id = ?1))))) "
            "SELECT id FROM (SELECT id FROM alike "
            "ORDER BY is_brief, seen_ns DESC LIMIT ?4) "
            "UNION SELECT id FROM (SELECT id FROM alike "
            "ORDER BY life_ns DESC LIMIT ?5)",
            SQL_VALUES(process->id, stem_length, NS_PER_SECOND, MAX_PROCESSES, MAX_LONG_RUNS)),
        runs, error);
}

int store_read_named_processes(struct store_reader *reader, const struct selection *selection,
                               GPtrArray *processes, struct error *error)
{
    guint64 id = 0;
    int64_t pid = selection->pids->len == 1 ? g_array_index(selection->pids, uint32_t, 0) : -1LL;

    if (selection->process)
        g_ascii_string_to_unsigned(selection->process, 10, 0, UINT64_MAX, &id, NULL);
    /* A shell and the program that it execs may have one start. */
    sqlite3_stmt *rows =
        selection->process
            ? sql_query(&reader->sql, "SELECT id FROM processes WHERE id = ?", SQL_VALUES(id))
            : sql_query(&reader->sql,
                        "SELECT id FROM processes WHERE pid = ? "
                        "ORDER BY started_ns DESC, exited_ns > 0, exited_ns DESC LIMIT ?",
                        SQL_VALUES(pid, MAX_PROCESSES));

    return add_rows(reader, rows, processes, error);
}
