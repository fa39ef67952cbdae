/* Wraps an SQLite connection and remembers its first failure. After one, statements do nothing and
 * yield no rows, so callers check once, at the end. Prepared statements are cached by their text.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct sql {
    sqlite3 *db;
    GHashTable *statements;
    int64_t deadline_ns; /* monotonic; 0 for none */
    int failure;         /* 0 or a negative errno; -EUCLEAN means corruption */
    struct error error;
    bool is_empty; /* there is no database, and every query has no rows */
};

/* A row of integer parameters, as the two last arguments of the calls below. */
#define SQL_VALUES(...)                                                                            \
    (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)
#define SQL_NO_VALUES NULL, 0

/* The size of a database's file with this suffix, or -1 if there is none. It finds the file as
 * SQLite will, which matters behind a link, and in a server that has only descriptors. */
int64_t sql_file_size(const char *path, const char *suffix);

/* A failure to open is remembered like any other. `sql` must stay where it is until it is closed.
 */
void sql_open(struct sql *sql, const char *name, int flags, const char *vfs);
void sql_close(struct sql *sql);
typedef struct sql Sql;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sql, sql_close)

void sql_set_timeout(struct sql *sql, int64_t timeout_ns);

/* Returns whether work may go on: nothing has failed, and the deadline has not passed. */
bool sql_alive(struct sql *sql);

void sql_fail(struct sql *sql, int failure, const char *message);

/* Returns the failure, if any, and copies its message. */
int sql_status(const struct sql *sql, struct error *error);

/* Returns and forgets the failure, if any, after resetting every statement and rolling back. */
int sql_recover(struct sql *sql, struct error *error);

/* Returns the statement, reset and with its first parameters bound, or NULL after a failure.
 * Step it to its end, or reset it. */
sqlite3_stmt *sql_query(struct sql *sql, const char *text, const int64_t *values, size_t count);

/* Returns whether there is a row. */
bool sql_next(struct sql *sql, sqlite3_stmt *statement);

/* Steps once and resets. Returns the first column, or 0 if there is no row. */
int64_t sql_finish(struct sql *sql, sqlite3_stmt *statement);

/* sql_query() and sql_finish() in one. */
int64_t sql_run(struct sql *sql, const char *text, const int64_t *values, size_t count);

/* Runs statements that are needed once, each to its end. */
void sql_script(struct sql *sql, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A column as a string, which is empty for NULL. */
const char *sql_text(sqlite3_stmt *statement, int column);
