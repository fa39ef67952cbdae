/* Opens a writer's store, and recovers from the failures that retrying cannot mend: a crash,
 * corruption, and data that can never fit. */
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/recovery.h"
#include "store/series/scan.h"
#include "store/upkeep/maintenance.h"

/* After a crash: seals what was flushed, and ends the open waits where that ends. */
static void close_last_run(struct store_writer *writer, const struct slice *last)
{
    struct sql *sql = &writer->file.sql;
    sqlite3_stmt *waits = sql_query(sql, "SELECT * FROM waits WHERE class = ? AND to_ns = ?",
                                    SQL_VALUES(SLICE_HOUR, WAIT_OPEN_NS));

    while (sql_next(sql, waits)) {
        struct long_wait wait = long_wait_read(waits);
        int64_t end_ns = wait.run == last->run ? MAX(last->to_ns, wait.from_ns) : wait.from_ns;

        write_queue_add(writer->write_queue,
                        "UPDATE waits SET class = ?, to_ns = ? "
                        "WHERE class = ? AND run = ? AND to_ns = ? AND id = ?",
                        SQL_VALUES(long_wait_class(wait.from_ns, end_ns), end_ns, wait.class,
                                   wait.run, wait.to_ns, wait.id),
                        NULL);
    }
    write_queue_add(writer->write_queue,
                    "UPDATE slices SET sealed = 1 WHERE parent = 0 AND NOT sealed", SQL_NO_VALUES,
                    NULL);
    if (last->id)
        writer_add_event(writer, &(struct store_event){last->to_ns, STORE_EVENT_CRASHED});
    write_queue_add(writer->write_queue, "UPDATE store SET running = 0, watermark_ns = ?",
                    SQL_VALUES(last->to_ns), NULL);
}

static void warn_of_set_aside(const struct store_writer *writer)
{
    uint64_t bytes = store_file_set_aside_size(&writer->file);
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);

    if (bytes && writer->options.max_bytes)
        log_warning("corrupt stores take %s of --max-size, so less history is kept: move or delete "
                    "%s.corrupt-*",
                    size, writer->options.path);
}

static void reload_dictionary(struct store_writer *writer)
{
    dictionary_clear(&writer->dictionary);
    dictionary_init(&writer->dictionary, &writer->file.sql, writer->write_queue);
    thinning_forget(&writer->thinning);
}

void writer_update_limits(struct store_writer *writer)
{
    struct store_file *file = &writer->file;

    store_file_limit(file, writer->options.max_bytes, writer->options.min_free_bytes);
    /* New stacks may have all that the first half of the store has left. */
    uint64_t half = MIN(file->database_bytes, file->disk.room_bytes) / 2;
    uint64_t taken = store_file_used(file) + (uint64_t)writer->write_queue->len * STACK_BYTES;

    thinning_refill(&writer->thinning, file, half - MIN(half, taken), writer->latest_ns);
}

static int attach(struct store_writer *writer, struct error *error)
{
    struct sql *sql = &writer->file.sql;
    struct slice last = {0};
    struct utsname host;
    int result = store_file_open(&writer->file, writer->options.path, writer->options.vfs, error);

    if (result < 0)
        return result;
    warn_of_set_aside(writer);
    reload_dictionary(writer);
    writer_update_limits(writer);
    slice_load(sql, &last, "SELECT * FROM slices WHERE parent = 0 ORDER BY clock_ns DESC LIMIT 1",
               SQL_NO_VALUES);
    writer->buckets.last_slice = sql_run(sql, "SELECT last_slice FROM store", SQL_NO_VALUES);
    writer->buckets.clock_ns = last.clock_ns;
    writer->status.watermark_ns = last.to_ns;
    if (sql_run(sql, "SELECT running FROM store", SQL_NO_VALUES))
        close_last_run(writer, &last);
    if (uname(&host) == 0)
        write_queue_add(writer->write_queue, "UPDATE store SET host = ?", SQL_NO_VALUES,
                        (const char *[]){host.nodename, NULL});
    if (sql->failure)
        return error_set(error, sql->failure, "cannot read %s: %s", writer->options.path,
                         sql->error.message);
    return 0;
}

/* Drops all that is not written yet. IDs in memory may then refer to entries that were never
 * stored. */
static void forget_unwritten(struct store_writer *writer)
{
    maintenance_cancel(writer);
    g_ptr_array_set_size(writer->write_queue, 0);
    size_t rows = buckets_clear(&writer->buckets);

    writer->status.dropped_records += rows;
    writer->dropped_in_gap += rows;
    writer->buckets.run = writer->live.run = 0;
}

/* Can be called again after a failure, to finish what it began. */
static int replace_corrupt_store(struct store_writer *writer, struct error *error)
{
    int result = 0;

    if (!writer->set_aside) {
        result = store_file_set_aside(&writer->file, &writer->set_aside, error);
        writer->status.corrupt_stores += result == 0;
    }
    if (result < 0)
        return result;
    store_file_close(&writer->file);
    forget_unwritten(writer);
    result = attach(writer, error);
    if (result < 0) {
        store_file_close(&writer->file);
        return result;
    }
    g_autofree char *text = g_strdup_printf(
        "the store was corrupt: it is kept as %s, and history starts again", writer->set_aside);
    int64_t now_ns =
        writer->started ? writer->latest_ns : clock_get_ns(writer->options.clock, CLOCK_REALTIME);

    log_error("%s", text);
    writer_add_event(writer, &(struct store_event){now_ns, STORE_EVENT_CORRUPTION, .text = text});
    g_clear_pointer(&writer->set_aside, g_free);
    return 0;
}

int writer_attach(struct store_writer *writer, struct error *error)
{
    int result = attach(writer, error);

    return result == -EUCLEAN ? replace_corrupt_store(writer, error) : result;
}

int writer_recover(struct store_writer *writer, struct error *error)
{
    int failure = sql_recover(&writer->file.sql, error);

    if ((failure != -EUCLEAN && !writer->set_aside) || replace_corrupt_store(writer, error) < 0)
        return failure;
    live_reset(&writer->live);
    if (writer->started)
        writer_begin_run(writer, writer->latest_ns);
    return failure;
}

void writer_give_up_held(struct store_writer *writer)
{
    struct sql *sql = &writer->file.sql;

    if (writer->gc || !store_file_is_crowded(&writer->file) ||
        sql_run(sql, "SELECT count(*) FROM slices WHERE sealed", SQL_NO_VALUES))
        return;
    writer_end_run(writer, STORE_EVENT_WRITE_FAILED, NULL);
    forget_unwritten(writer);
    reload_dictionary(writer);
    gc_start(writer);
    live_reset(&writer->live);
}
