/* The queue of changes of journal.h. */
#include "store/journal.h"

#include <string.h>

struct change {
    const char *statement;
    char **texts;
    size_t count;
    int64_t values[];
};

static void change_free(void *data)
{
    struct change *change = data;

    g_strfreev(change->texts);
    g_free(change);
}

GPtrArray *journal_new(void)
{
    return g_ptr_array_new_with_free_func(change_free);
}

void journal_add(GPtrArray *journal, const char *statement, const int64_t *values, size_t count,
                 const char *const *texts)
{
    struct change *change = g_malloc(sizeof(*change) + count * sizeof(*values));

    *change = (struct change){statement, g_strdupv((char **)texts), count};
    if (count)
        memcpy(change->values, values, count * sizeof(*values));
    g_ptr_array_add(journal, change);
}

static void apply(struct sql *sql, const struct change *change)
{
    sqlite3_stmt *statement = sql_query(sql, change->statement, change->values, change->count);

    for (size_t i = 0; change->texts && change->texts[i]; i++)
        sqlite3_bind_text(statement, change->count + i + 1, change->texts[i], -1, SQLITE_STATIC);
    sql_finish(sql, statement);
}

bool journal_write_some(GPtrArray *journal, struct store_file *file)
{
    size_t count = MIN(journal->len, file->batch_rows);

    store_file_begin(file);
    for (size_t i = 0; i < count; i++)
        apply(&file->sql, g_ptr_array_index(journal, i));
    if (!store_file_commit(file))
        return false;
    g_ptr_array_remove_range(journal, 0, count);
    return true;
}

bool journal_write(GPtrArray *journal, struct store_file *file)
{
    while (journal->len && journal_write_some(journal, file))
        continue;
    return !file->sql.failure;
}
