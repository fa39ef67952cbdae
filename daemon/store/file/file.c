/* Opens a store for writing and keeps its files within their limits. */
#include "store/file/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "store/file/limits.h"
#include "store/file/schema.h"

enum {
    PAGE_BYTES = 4096,
    WAL_MIN_BYTES = 1 << 20,
    WAL_MAX_BYTES = 64 << 20,
    WAL_USUAL_BYTES = 4 << 20,
    INDEX_MAX_BYTES = 160 << 10, /* the -shm file of the largest WAL */
    /* For what comes in while room is made: an eighth of the database's limit, up to this. */
    MARGIN_MAX_BYTES = 32 << 20,
    /* A store that has no old detail to give up may take a quarter of --min-free, up to this. */
    RESERVE_MAX_BYTES = 64 << 20,
    BUSY_TIMEOUT_MS = 100,
    OPEN_TIMEOUT_MS = 5000,
    /* In the header of an SQLite file. */
    USER_VERSION_OFFSET = 60,
    APPLICATION_ID_OFFSET = 68,
    HEADER_BYTES = 100,
};

#define SET_ASIDE_INFIX ".corrupt-"

static const char *const suffixes[] = {"-wal", "-shm", "-journal", ""};

static int lock(struct store_file *file, struct error *error)
{
    struct stat status;

    file->lock_fd = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640);
    if (file->lock_fd < 0 || fstat(file->lock_fd, &status) < 0)
        return error_set(error, error_from_errno(),
                         "cannot open the store %s: %m; give --db a file that this user can write",
                         file->path);
    if (!S_ISREG(status.st_mode))
        return schema_judge(&store_schema, file->path, 0, 0, error);
    if (flock(file->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, -EBUSY,
                         "%s is in use by another daemon: stop that one, or give --db another path",
                         file->path);
    /* The server reads as a member of the group, whatever the umask. */
    if (status.st_size == 0)
        fchmod(file->lock_fd, 0640);
    return 0;
}

static int32_t big_endian(const uint8_t *bytes)
{
    uint32_t value;

    memcpy(&value, bytes, sizeof(value));
    return GUINT32_FROM_BE(value);
}

/* Checks the header before SQLite opens the file, because SQLite would change another program's
 * database: it replays journals and creates files beside it. Returns 0 for an empty file. */
static int judge_header(const struct store_file *file, struct error *error)
{
    uint8_t header[HEADER_BYTES] = {0};
    ssize_t size = pread(file->lock_fd, header, sizeof(header), 0);

    if (size < 0)
        return error_set(error, error_from_errno(), "cannot read %s: %m", file->path);
    if (size == 0)
        return 0;
    return schema_judge(&store_schema, file->path, big_endian(header + APPLICATION_ID_OFFSET),
                        big_endian(header + USER_VERSION_OFFSET), error);
}

static int connect_to(struct store_file *file, struct error *error)
{
    struct sql *sql = &file->sql;
    g_autofree char *path = g_canonicalize_filename(file->path, NULL);

    sql_open(sql, path, SQLITE_OPEN_READWRITE, file->wal.name);
    sqlite3_busy_timeout(sql->db, OPEN_TIMEOUT_MS);
    /* The newest header may be in the WAL, which must stay as it is if that is refused. */
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int64_t format = sql_run(sql, "PRAGMA user_version", SQL_NO_VALUES);

    if (format > store_schema.format)
        return schema_identify(&store_schema, sql, file->path, error);
    schema_migrate(&store_schema, sql);
    /* Debian turns secure_delete on. It writes every freed page to the WAL, so deleting would fail
     * on a full disk. */
    sql_script(sql, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
                    "PRAGMA secure_delete = OFF");
    sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
    if (sql->failure) /* A file that has our ID and is no database is corrupt. */
        return error_set(error, sql->failure == -EINVAL ? -EUCLEAN : sql->failure,
                         "cannot open %s: %s", file->path, sql->error.message);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return 0;
}

static GPtrArray *find_set_aside(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *base = g_path_get_basename(path);
    g_autofree char *prefix = g_strconcat(base, SET_ASIDE_INFIX, NULL);
    g_autoptr(GDir) directory = g_dir_open(parent, 0, NULL);
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_str_has_prefix(name, prefix))
            g_ptr_array_add(found, g_build_filename(parent, name, NULL));
    return found;
}

int store_file_open(struct store_file *file, const char *path, const char *vfs, struct error *error)
{
    *file = (struct store_file){
        .path = g_strdup(path), .lock_fd = -1, .set_aside = find_set_aside(path)};
    int result = lock(file, error);

    if (result == 0)
        result = judge_header(file, error);
    if (result < 0)
        return result;
    wal_cap_register(&file->wal, vfs, WAL_MAX_BYTES);
    return connect_to(file, error);
}

void store_file_close(struct store_file *file)
{
    if (!file->path)
        return;
    sql_close(&file->sql);
    wal_cap_unregister(&file->wal);
    /* Last, since closing any descriptor of a file drops SQLite's locks on it. */
    fd_close(&file->lock_fd);
    g_clear_pointer(&file->set_aside, g_ptr_array_unref);
    g_clear_pointer(&file->path, g_free);
}

int store_file_set_aside(struct store_file *file, char **moved, struct error *error)
{
    g_autofree char *target = NULL;

    for (unsigned number = 1; !target || g_file_test(target, G_FILE_TEST_EXISTS); number++) {
        g_free(target);
        target = g_strdup_printf("%s" SET_ASIDE_INFIX "%u", file->path, number);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(file->path, suffixes[i], NULL);
        g_autofree char *to = g_strconcat(target, suffixes[i], NULL);

        if (rename(from, to) < 0 && errno != ENOENT)
            return error_set(error, error_from_errno(),
                             "%s is corrupt and cannot be renamed: %m; move it away", from);
    }
    sqlite3_db_config(file->sql.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    *moved = g_steal_pointer(&target);
    return 0;
}

static uint64_t size_of(const char *path, const char *suffix)
{
    int64_t size = sql_file_size(path, suffix);

    return MAX(size, 0);
}

uint64_t store_file_size(const char *path)
{
    uint64_t size = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        size += size_of(path, suffixes[i]);
    return size;
}

uint64_t store_file_wal_size(const char *path)
{
    return size_of(path, "-wal");
}

uint64_t store_file_set_aside_size(const struct store_file *file)
{
    uint64_t size = 0;

    for (guint i = 0; i < file->set_aside->len; i++)
        size += size_of(file->set_aside->pdata[i], "");
    return size;
}

static uint64_t pragma_bytes(struct store_file *file, const char *pragma)
{
    return sql_run(&file->sql, pragma, SQL_NO_VALUES) * PAGE_BYTES;
}

uint64_t store_file_unused(struct store_file *file)
{
    return pragma_bytes(file, "PRAGMA freelist_count");
}

uint64_t store_file_used(struct store_file *file)
{
    uint64_t size = pragma_bytes(file, "PRAGMA page_count");
    uint64_t unused = store_file_unused(file);

    return size - MIN(size, unused);
}

uint64_t store_file_margin(const struct store_file *file)
{
    return MIN(file->database_bytes / 8, MARGIN_MAX_BYTES);
}

/* The least limit under which a database that uses so much keeps its margin. */
static uint64_t limit_needed(uint64_t used_bytes)
{
    uint64_t bytes = used_bytes + MIN(used_bytes / 7, MARGIN_MAX_BYTES) + INDEX_MAX_BYTES;

    return bytes + CLAMP(bytes / 7, WAL_MIN_BYTES, WAL_MAX_BYTES);
}

/* Updates `file->disk`, and returns the limit that the disk sets, or UINT64_MAX. */
static uint64_t measure_disk(struct store_file *file, uint64_t min_free_bytes)
{
    struct store_disk *disk = &file->disk;
    struct statvfs status;

    if (!min_free_bytes || fstatvfs(file->lock_fd, &status) < 0 || !status.f_blocks) {
        *disk = (struct store_disk){.room_bytes = UINT64_MAX};
        return UINT64_MAX;
    }
    uint64_t needed = limit_needed(store_file_used(file));
    uint64_t reserve = MIN(min_free_bytes / 4, RESERVE_MAX_BYTES);

    disk->free_bytes = status.f_bavail * status.f_frsize;
    disk->room_bytes = store_file_size(file->path) + disk->free_bytes;
    disk->room_bytes -= MIN(disk->room_bytes, min_free_bytes);
    disk->peak_bytes =
        disk->peak_bytes ? MAX(disk->peak_bytes, MIN(needed, disk->room_bytes)) : needed;
    /* Free space always varies a little, so a shortage begins lower than it ends. */
    disk->is_short = disk->free_bytes < min_free_bytes ||
                     disk->room_bytes < disk->peak_bytes / 16 * (disk->is_short ? 15 : 14);
    uint64_t least = disk->peak_bytes + (disk->is_short ? reserve : 0);

    return MAX(disk->room_bytes, MAX(least, STORE_MIN_BYTES));
}

/* Returns 0 for no limit. */
static uint64_t allowed_bytes(struct store_file *file, uint64_t max_bytes, uint64_t min_free_bytes)
{
    uint64_t limit = measure_disk(file, min_free_bytes);
    uint64_t set_aside = MIN(max_bytes, store_file_set_aside_size(file));

    if (max_bytes)
        limit = MIN(limit, MAX(max_bytes - set_aside, STORE_MIN_BYTES));
    return limit == UINT64_MAX ? 0 : limit;
}

void store_file_limit_database(struct store_file *file, uint64_t bytes)
{
    file->database_bytes = bytes;
    sql_script(&file->sql, "PRAGMA max_page_count = %" PRIu64,
               CLAMP(bytes / PAGE_BYTES, 1, INT32_MAX));
}

void store_file_limit(struct store_file *file, uint64_t max_bytes, uint64_t min_free_bytes)
{
    uint64_t limit = allowed_bytes(file, max_bytes, min_free_bytes);

    if (file->batch_rows && limit == file->limit_bytes)
        return;
    uint64_t wal = limit ? CLAMP(limit / 8, WAL_MIN_BYTES, WAL_MAX_BYTES) : WAL_MAX_BYTES;
    uint64_t usual_wal = MIN(wal / 4, WAL_USUAL_BYTES);

    file->limit_bytes = limit;
    file->wal.limit_bytes = wal;
    file->batch_rows = wal / PAGE_BYTES / 4;
    store_file_limit_database(file, limit ? limit - wal - INDEX_MAX_BYTES : INT64_MAX);
    sql_script(&file->sql,
               "PRAGMA journal_size_limit = %" PRIu64 "; PRAGMA wal_autocheckpoint = %" PRIu64,
               usual_wal + usual_wal / 4, usual_wal / PAGE_BYTES);
}

bool store_file_exceeds_disk(struct store_file *file)
{
    return file->disk.room_bytes < file->limit_bytes &&
           limit_needed(store_file_used(file)) > file->disk.room_bytes;
}

static bool has_under(struct store_file *file, unsigned quarters_of_margin, uint64_t capacity_bytes)
{
    return store_file_used(file) >
           capacity_bytes - store_file_margin(file) / 4 * quarters_of_margin;
}

/* After its limit is lowered, a database can still write to all the pages that it has. */
static uint64_t capacity(struct store_file *file)
{
    uint64_t size = pragma_bytes(file, "PRAGMA page_count");

    return MAX(file->database_bytes, size);
}

bool store_file_is_crowded(struct store_file *file)
{
    return has_under(file, 4, file->database_bytes);
}

bool store_file_is_cramped(struct store_file *file)
{
    return has_under(file, 2, capacity(file));
}

bool store_file_is_full(struct store_file *file)
{
    return has_under(file, 1, capacity(file));
}

bool store_file_is_at_limit(struct store_file *file)
{
    return has_under(file, 1, file->database_bytes);
}

void store_file_checkpoint(struct store_file *file)
{
    sqlite3_wal_checkpoint_v2(file->sql.db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

static bool should_shrink(struct store_file *file)
{
    uint64_t size = pragma_bytes(file, "PRAGMA page_count");
    uint64_t unused = store_file_unused(file);

    if (size > file->database_bytes)
        return unused > 0;
    /* Whatever fills the disk would take the last free pages too, and then nothing could be
     * written. So the margin stays in the file. */
    if (file->disk.room_bytes < file->limit_bytes)
        return unused > store_file_margin(file) + WAL_MIN_BYTES;
    return unused >= size / 4 + WAL_MIN_BYTES;
}

bool store_file_shrink(struct store_file *file)
{
    if (!should_shrink(file))
        return false;
    sql_script(&file->sql, "PRAGMA incremental_vacuum(%zu)", MIN(file->batch_rows / 2, 256));
    store_file_limit_database(file, file->database_bytes);
    /* Only a checkpoint makes the file smaller. */
    store_file_checkpoint(file);
    return true;
}

bool store_file_relieve(struct store_file *file)
{
    if (store_file_wal_size(file->path) <= file->wal.limit_bytes / 2)
        return true;
    sqlite3_busy_timeout(file->sql.db, 0);
    int code =
        sqlite3_wal_checkpoint_v2(file->sql.db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);

    sqlite3_busy_timeout(file->sql.db, BUSY_TIMEOUT_MS);
    return code == SQLITE_OK;
}

void store_file_begin(struct store_file *file)
{
    if (file->sql.failure)
        return;
    store_file_relieve(file);
    file->wal.reached = false;
    sql_run(&file->sql, "BEGIN IMMEDIATE", SQL_NO_VALUES);
}

bool store_file_commit(struct store_file *file)
{
    sql_run(&file->sql, "COMMIT", SQL_NO_VALUES);
    if (file->sql.failure == -ENOSPC && file->wal.reached)
        error_format(&file->sql.error,
                     "the write-ahead log is at its limit, because a reader such as a sqlite3 "
                     "shell keeps a transaction open: end it (`fuser %s` finds it)",
                     file->path);
    else if (file->sql.failure == -ENOSPC)
        error_format(&file->sql.error,
                     "the disk is full, or the store is at its limit: free some space, or raise "
                     "--max-size");
    return !file->sql.failure;
}
