/* Migrations. A new format is one file in schema/, one entry here and one fixture in tests/. */
#include "store/file/schema.h"

#include <inttypes.h>

#include "base/embed.h"

EMBED_FILE(store_format_1, "schema/001-initial.sql");
EMBED_FILE(store_format_2, "schema/002-unbiased-history.sql");

static const char *const migrations[] = {store_format_1, store_format_2};

const struct schema store_schema = {migrations, G_N_ELEMENTS(migrations)};

int schema_judge(const struct schema *schema, const char *path, int64_t application_id,
                 int64_t format, struct error *error)
{
    if (application_id != SCHEMA_APPLICATION_ID || format < 1)
        return error_set(error, -EINVAL,
                         "%s is not a pilotlight store, and was left as it is: give --db another "
                         "path",
                         path);
    if (format > schema->format)
        return error_set(error, -EPROTO,
                         "%s has format %" PRId64 ", from a newer version of pilotlight than this "
                         "one, which reads up to format %d: upgrade, or give --db another path",
                         path, format, schema->format);
    return format;
}

int schema_identify(const struct schema *schema, struct sql *sql, const char *path,
                    struct error *error)
{
    int64_t application_id = sql_run(sql, "PRAGMA application_id", SQL_NO_VALUES);
    int64_t format = sql_run(sql, "PRAGMA user_version", SQL_NO_VALUES);

    if (sql->failure && sql->failure != -EINVAL)
        return error_set(error, sql->failure, "cannot read %s: %s", path, sql->error.message);
    return schema_judge(schema, path, application_id, format, error);
}

void schema_migrate(const struct schema *schema, struct sql *sql)
{
    int64_t format = sql_run(sql, "PRAGMA user_version", SQL_NO_VALUES);

    if (format >= schema->format)
        return;
    sql_script(sql, "BEGIN");
    /* SQLite ignores auto_vacuum once anything else has touched the file. Outside the transaction
     * it would write a header of its own, and a crash would then leave a file that is no store. */
    if (format == 0)
        sql_script(sql, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL");
    while (format < schema->format)
        sql_script(sql, "%s", schema->migrations[format++]);
    sql_script(sql, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
               SCHEMA_APPLICATION_ID, schema->format);
}
