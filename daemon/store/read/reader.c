/* Opens a store for reading, and reads what it says of itself. */
#include <sys/stat.h>

#include "base/clock.h"
#include "store/file/file.h"
#include "store/file/old_format.h"
#include "store/file/schema.h"
#include "store/read/stand_in.h"

#define BUSY_TIMEOUT_MS 2000
#define HOLD_BACK_NS (1500 * NS_PER_MS)
#define HOLD_BACK_STEP_US 20000
#define WAL_HEADER_BYTES 32
#define MAX_ATTEMPTS 100
#define RETRY_STEP_US 5000

/* A writer that dies just after it begins a WAL leaves only the header, which a read-only SQLite
 * retries for ever. One that lives adds to it at once. */
static bool has_usable_wal(const char *path)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int64_t size = sql_file_size(path, "-wal");

        if (size != WAL_HEADER_BYTES)
            return size >= 0;
        g_usleep(RETRY_STEP_US);
    }
    return false;
}

/* By default SQLite creates a WAL and its index even to read, which fails in a read-only directory.
 * These options use only the files that are there. */
static void open_as_found(struct sql *sql, const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    bool has_wal = has_usable_wal(path);
    bool lacks_index = has_wal && sql_file_size(path, "-shm") < 0;
    /* Without a WAL no daemon has the store open, so it can be read without locks. */
    g_autofree char *uri =
        g_strconcat("file:", escaped, has_wal ? "?readonly_shm=1" : "?immutable=1", NULL);

    sql_open(sql, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, lacks_index ? "unix-none" : NULL);
    if (lacks_index) /* This keeps the index in memory. */
        sql_script(sql, "PRAGMA locking_mode = EXCLUSIVE");
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
}

int reader_connect(struct sql *sql, const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) < 0 || eaccess(path, R_OK) < 0)
        return error_set(error, error_from_errno(),
                         "cannot open the store %s: %m; give --db a store that this user can read",
                         path);
    if (!S_ISREG(status.st_mode))
        return schema_judge(&store_schema, path, 0, 0, error);
    open_as_found(sql, path);
    return schema_identify(&store_schema, sql, path, error);
}

/* Returns whether to try again after `result`, and if so pauses first. */
static bool may_retry(int result, int *attempts)
{
    if (result != -EAGAIN || ++*attempts == MAX_ATTEMPTS)
        return false;
    g_usleep(RETRY_STEP_US);
    return true;
}

/* The writer can empty the WAL only while nobody reads. So when it is half full, a new reader waits
 * a little, or overlapping readers would make it grow to its limit. */
static void hold_back(struct store_reader *reader)
{
    uint64_t limit = sql_run(&reader->sql, "SELECT wal_limit_bytes FROM store", SQL_NO_VALUES);
    int64_t until_ns = clock_monotonic_ns() + HOLD_BACK_NS;

    if (!sql_run(&reader->sql, "SELECT running FROM store", SQL_NO_VALUES))
        return;
    while (limit && store_file_wal_size(reader->path) > limit / 2 &&
           clock_monotonic_ns() < until_ns)
        g_usleep(HOLD_BACK_STEP_US);
}

static struct store_reader *reader_new(void)
{
    struct store_reader *reader = g_new0(struct store_reader, 1);

    reader->strings = g_string_chunk_new(1 << 14);
    reader->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    reader->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    reader->label_sets = g_hash_table_new_full(NULL, NULL, NULL, known_labels_free);
    reader->objects = g_hash_table_new_full(NULL, NULL, NULL, known_object_free);
    reader->frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    reader->arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    return reader;
}

struct store_reader *reader_new_over(struct stand_in *stand_in)
{
    struct store_reader *reader = reader_new();

    reader->stand_in = stand_in;
    reader->sql.is_empty = true;
    return reader;
}

bool store_is_fleet(const struct store_reader *reader)
{
    return reader->stand_in;
}

static int open_reader(const char *path, int64_t timeout_ns, struct store_reader **result,
                       struct error *error)
{
    g_autoptr(StoreReader) reader = reader_new();

    reader->path = g_strdup(path);
    int format = reader_connect(&reader->sql, path, error);

    if (format < 0)
        return format;
    if (format < store_schema.format)
        old_format_adapt(&reader->sql);
    sql_set_timeout(&reader->sql, timeout_ns ? timeout_ns + HOLD_BACK_NS : 0);
    hold_back(reader);
    sql_set_timeout(&reader->sql, timeout_ns);
    sql_script(&reader->sql, "BEGIN; SELECT id FROM store");
    if (reader->sql.failure)
        return error_set(error, reader->sql.failure, "cannot read %s: %s", path,
                         reader->sql.error.message);
    *result = g_steal_pointer(&reader);
    return 0;
}

int store_reader_open(const char *path, int64_t timeout_ns, struct store_reader **result,
                      struct error *error)
{
    int attempts = 0;
    int status;

    do
        status = open_reader(path, timeout_ns, result, error);
    while (may_retry(status, &attempts));
    return status;
}

int store_check(const char *path, struct error *error)
{
    g_autoptr(StoreReader) reader = NULL;

    return store_reader_open(path, 0, &reader, error);
}

void store_reader_close(struct store_reader *reader)
{
    if (!reader)
        return;
    if (reader->stand_in)
        reader->stand_in->free(reader->stand_in);
    sql_close(&reader->sql);
    packer_clear(&reader->packer);
    g_free(reader->path);
    g_string_chunk_free(reader->strings);
    g_hash_table_unref(reader->names);
    g_hash_table_unref(reader->processes);
    g_hash_table_unref(reader->label_sets);
    g_hash_table_unref(reader->objects);
    g_hash_table_unref(reader->frames);
    g_free(reader->stack_blocks);
    g_ptr_array_unref(reader->arrays);
    g_free(reader);
}

GArray *reader_new_array(struct store_reader *reader, size_t element_bytes)
{
    GArray *array = g_array_new(FALSE, FALSE, element_bytes);

    g_ptr_array_add(reader->arrays, array);
    return array;
}

/* Only a snapshot has the table. It no longer holds once a daemon has written there. */
static void read_snapshot_info(struct store_reader *reader, struct store_info *info)
{
    struct sql *sql = &reader->sql;

    if (!sql_run(sql, "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = 'snapshot'",
                 SQL_NO_VALUES))
        return;
    sqlite3_stmt *rows = sql_query(sql,
                                   "SELECT link, from_ns, to_ns FROM snapshot WHERE watermark_ns = "
                                   "? AND from_ns >= 0 AND from_ns < to_ns LIMIT 1",
                                   SQL_VALUES(info->watermark_ns));

    while (sql_next(sql, rows)) {
        info->snapshot.link = reader_keep_text(reader, sql_text(rows, 0));
        info->snapshot.from_ns = sqlite3_column_int64(rows, 1);
        info->snapshot.to_ns = sqlite3_column_int64(rows, 2);
    }
}

int store_read_info(struct store_reader *reader, struct store_info *info, struct error *error)
{
    struct sql *sql = &reader->sql;

    if (reader->stand_in) {
        *info = (struct store_info){"", ""};
        reader->stand_in->read_info(reader->stand_in, info);
        return sql_status(sql, error);
    }
    GArray *cpus = reader_new_array(reader, sizeof(struct store_cpu));
    sqlite3_stmt *rows = sql_query(sql,
                                   "SELECT store.id, host, min(from_ns), max(to_ns), watermark_ns "
                                   "FROM store LEFT JOIN slices ON parent = 0",
                                   SQL_NO_VALUES);

    *info = (struct store_info){"", "", .size_bytes = store_file_size(reader->path)};
    while (sql_next(sql, rows)) {
        info->id = reader_keep_text(reader, sql_text(rows, 0));
        info->host = reader_keep_text(reader, sql_text(rows, 1));
        info->oldest_ns = sqlite3_column_int64(rows, 2);
        info->newest_ns = sqlite3_column_int64(rows, 3);
        info->watermark_ns = sqlite3_column_int64(rows, 4);
    }
    read_snapshot_info(reader, info);
    rows = sql_query(sql, "SELECT cpu, core, package, node FROM cpus ORDER BY cpu", SQL_NO_VALUES);
    while (sql_next(sql, rows)) {
        struct store_cpu cpu = {sqlite3_column_int(rows, 0), sqlite3_column_int(rows, 1),
                                sqlite3_column_int(rows, 2), sqlite3_column_int(rows, 3)};

        g_array_append_val(cpus, cpu);
    }
    info->cpus = (const void *)cpus->data;
    info->cpu_count = cpus->len;
    return sql_status(sql, error);
}

int store_next_bucket(struct store_reader *reader, uint64_t after, struct store_bucket *bucket,
                      struct error *error)
{
    struct slice slice;

    if (!slice_load(&reader->sql, &slice,
                    "SELECT * FROM slices WHERE tier = 0 AND id > ? AND sealed AND parent >= 0 "
                    "ORDER BY id LIMIT 1",
                    SQL_VALUES(after)))
        return sql_status(&reader->sql, error);
    *bucket = (struct store_bucket){slice.id, slice.from_ns, slice.to_ns, slice.clock_ns};
    return 1;
}
