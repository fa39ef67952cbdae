/* The queue of changes of write_queue.h. */
#include "store/write/write_queue.h"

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

GPtrArray *write_queue_new(void)
{
    return g_ptr_array_new_with_free_func(change_free);
}

void write_queue_add(GPtrArray *write_queue, const char *statement, const int64_t *values,
                     size_t count, const char *const *texts)
{
    struct change *change = g_malloc(sizeof(*change) + count * sizeof(*values));

    *change = (struct change){statement, g_strdupv((char **)texts), count};
    if (count)
        memcpy(change->values, values, count * sizeof(*values));
    g_ptr_array_add(write_queue, change);
}

static void apply(struct sql *sql, const struct change *change)
{
    sqlite3_stmt *statement = sql_query(sql, change->statement, change->values, change->count);

    for (size_t i = 0; change->texts && change->texts[i]; i++)
        sqlite3_bind_text(statement, change->count + i + 1, change->texts[i], -1, SQLITE_STATIC);
    sql_finish(sql, statement);
}

bool write_queue_write_some(GPtrArray *write_queue, struct store_file *file)
{
    size_t count = MIN(write_queue->len, file->batch_rows);

    store_file_begin(file);
    for (size_t i = 0; i < count; i++)
        apply(&file->sql, g_ptr_array_index(write_queue, i));
    if (!store_file_commit(file))
        return false;
    g_ptr_array_remove_range(write_queue, 0, count);
    return true;
}

bool write_queue_write(GPtrArray *write_queue, struct store_file *file)
{
    while (write_queue->len && write_queue_write_some(write_queue, file))
        continue;
    return !file->sql.failure;
}
