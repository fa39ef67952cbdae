/* The connection wrapper of sql.h. */
#include "store/file/sql.h"

#include <sys/stat.h>

#include "base/clock.h"

enum {
    DEADLINE_CHECK_STEPS = 20000
};

static int errno_of(int code)
{
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return -EBUSY;
    case SQLITE_INTERRUPT:
        return -ETIMEDOUT;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_CORRUPT:
        return -EUCLEAN;
    case SQLITE_NOTADB:
        return -EINVAL;
    case SQLITE_READONLY:
    case SQLITE_PERM:
    case SQLITE_CANTOPEN:
        return -EACCES;
    case SQLITE_NOMEM:
        return -ENOMEM;
    default:
        return -EIO;
    }
}

void sql_fail(struct sql *sql, int failure, const char *message)
{
    if (sql->failure)
        return;
    if (failure == -ETIMEDOUT)
        message = "the query took too long: ask for a shorter range or fewer processes";
    sql->failure = error_set(&sql->error, failure, "%s", message);
}

/* A reader that may not write the WAL's index has met the writer in the middle of changing it. */
static bool is_passing(const struct sql *sql)
{
    int code = sqlite3_extended_errcode(sql->db);

    return code == SQLITE_READONLY_RECOVERY || code == SQLITE_READONLY_CANTINIT;
}

static void check(struct sql *sql, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || sql->failure)
        return;
    g_autofree char *message = g_strdup_printf("the store says: %s", sqlite3_errmsg(sql->db));

    sql_fail(sql, is_passing(sql) ? -EAGAIN : errno_of(code), message);
}

int64_t sql_file_size(const char *path, const char *suffix)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    __auto_type get_status = (int (*)(const char *, struct stat *))vfs->xGetSystemCall(vfs, "stat");
    char name[PATH_MAX];
    struct stat status;

    if ((vfs->xFullPathname(vfs, path, sizeof(name), name) & 0xff) != SQLITE_OK)
        return -1;
    g_strlcat(name, suffix, sizeof(name));
    return get_status(name, &status) < 0 ? -1 : status.st_size;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void sql_open(struct sql *sql, const char *name, int flags, const char *vfs)
{
    *sql = (struct sql){
        .statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize),
    };
    check(sql, sqlite3_open_v2(name, &sql->db, flags | SQLITE_OPEN_NOMUTEX, vfs));
    /* A snapshot may come from anyone. */
    sql_script(sql, "PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY");
}

void sql_close(struct sql *sql)
{
    g_clear_pointer(&sql->statements, g_hash_table_unref);
    sqlite3_close(g_steal_pointer(&sql->db));
}

static int is_overdue(void *context)
{
    const struct sql *sql = context;

    return sql->deadline_ns && clock_monotonic_ns() > sql->deadline_ns;
}

void sql_set_timeout(struct sql *sql, int64_t timeout_ns)
{
    if (!timeout_ns || !sql->db)
        return;
    sql->deadline_ns = clock_monotonic_ns() + timeout_ns;
    sqlite3_progress_handler(sql->db, DEADLINE_CHECK_STEPS, is_overdue, sql);
}

bool sql_alive(struct sql *sql)
{
    if (is_overdue(sql))
        sql_fail(sql, -ETIMEDOUT, "");
    return !sql->failure;
}

int sql_status(const struct sql *sql, struct error *error)
{
    return sql->failure ? error_set(error, sql->failure, "%s", sql->error.message) : 0;
}

int sql_recover(struct sql *sql, struct error *error)
{
    int failure = sql_status(sql, error);

    sql->failure = 0;
    if (!failure || !sql->db)
        return failure;
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(sql->db, statement));)
        sqlite3_reset(statement);
    if (!sqlite3_get_autocommit(sql->db))
        sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
    return failure;
}

sqlite3_stmt *sql_query(struct sql *sql, const char *text, const int64_t *values, size_t count)
{
    if (sql->is_empty)
        return NULL;
    if (!sql->db)
        sql_fail(sql, -EIO, "the store is not open");
    if (sql->failure)
        return NULL;
    sqlite3_stmt *statement = g_hash_table_lookup(sql->statements, text);

    if (!statement) {
        check(sql,
              sqlite3_prepare_v3(sql->db, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
        if (!statement)
            return NULL;
        g_hash_table_insert(sql->statements, g_strdup(text), statement);
    }
    sqlite3_reset(statement);
    for (size_t i = 0; i < count; i++)
        check(sql, sqlite3_bind_int64(statement, i + 1, values[i]));
    return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *statement)
{
    if (sql->failure || sql->is_empty)
        return false;
    int code = sqlite3_step(statement);

    check(sql, code);
    return code == SQLITE_ROW;
}

int64_t sql_finish(struct sql *sql, sqlite3_stmt *statement)
{
    int64_t value = sql_next(sql, statement) ? sqlite3_column_int64(statement, 0) : 0;

    sqlite3_reset(statement);
    return value;
}

int64_t sql_run(struct sql *sql, const char *text, const int64_t *values, size_t count)
{
    return sql_finish(sql, sql_query(sql, text, values, count));
}

void sql_script(struct sql *sql, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *script = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!sql->failure)
        check(sql, sqlite3_exec(sql->db, script, NULL, NULL, NULL));
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);

    return text ? text : "";
}
