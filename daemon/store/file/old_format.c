/* Compares an old store's tables with those of an empty new one, and makes views for what differs.
 */
#include "store/file/old_format.h"

#include "store/file/schema.h"

#define RENAMED_SUFFIX "_1"

static bool has_column(struct sql *sql, const char *table, const char *column)
{
    sqlite3_stmt *find = sql_query(
        sql, "SELECT count(*) FROM pragma_table_info(?1, 'main') WHERE ifnull(name = ?2, 1)",
        SQL_NO_VALUES);

    sqlite3_bind_text(find, 1, table, -1, SQLITE_STATIC);
    sqlite3_bind_text(find, 2, column, -1, SQLITE_STATIC);
    return sql_finish(sql, find);
}

static bool has_table(struct sql *sql, const char *table)
{
    return has_column(sql, table, NULL);
}

/* Returns the old store's table that holds the rows of `table`, for g_free(), or NULL. */
static char *find_source(struct sql *old, struct sql *newest, const char *table)
{
    g_autofree char *renamed = g_strconcat(table, RENAMED_SUFFIX, NULL);

    if (has_table(newest, renamed) && !has_table(old, renamed))
        return NULL;
    if (has_table(old, table))
        return g_strdup(table);
    return g_str_has_suffix(table, RENAMED_SUFFIX)
               ? g_strndup(table, strlen(table) - strlen(RENAMED_SUFFIX))
               : NULL;
}

static void adapt_table(struct sql *old, struct sql *newest, const char *table)
{
    g_autofree char *source = find_source(old, newest, table);
    g_autoptr(GString) list = g_string_new(NULL);
    bool differs = g_strcmp0(source, table) != 0;
    sqlite3_stmt *columns = sql_query(
        newest, "SELECT name, ifnull(dflt_value, 'NULL') FROM pragma_table_info(?)", SQL_NO_VALUES);

    sqlite3_bind_text(columns, 1, table, -1, SQLITE_STATIC);
    while (sql_next(newest, columns)) {
        const char *name = sql_text(columns, 0);
        bool is_there = source && has_column(old, source, name);

        g_string_append_printf(list, "%s%s AS %s", list->len ? ", " : "",
                               is_there ? name : sql_text(columns, 1), name);
        differs |= !is_there;
    }
    if (differs)
        sql_script(old, "CREATE TEMP VIEW %s AS SELECT %s %s%s", table, list->str,
                   source ? "FROM main." : "WHERE 0", source ? source : "");
}

void old_format_adapt(struct sql *sql)
{
    g_auto(Sql) newest = {0};

    sql_open(&newest, ":memory:", SQLITE_OPEN_READWRITE, NULL);
    schema_migrate(&store_schema, &newest);
    sql_script(sql, "PRAGMA temp_store = MEMORY");
    sqlite3_stmt *tables =
        sql_query(&newest, "SELECT name FROM sqlite_schema WHERE type = 'table'", SQL_NO_VALUES);

    while (sql_next(&newest, tables))
        adapt_table(sql, &newest, sql_text(tables, 0));
    if (newest.failure)
        sql_fail(sql, newest.failure, newest.error.message);
}
