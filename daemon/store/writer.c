/* A writer's life: opening, runs, and writing buckets or holding them while that fails. */
#include "store/writer.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/recovery.h"
#include "store/series/losses.h"
#include "store/upkeep/maintenance.h"

/* What is held for a store that cannot be written, before new records are dropped. */
#define HOLD_NS (30 * NS_PER_SECOND)
#define HOLD_BYTES (32 << 20)
/* A longer leap is a step of the clock, whether the caller says so or not. */
#define LEAP_NS (2 * NS_PER_DAY)

int store_writer_open(const struct store_options *options, struct store_writer **result,
                      struct error *error)
{
    if (options->max_bytes && options->max_bytes < STORE_MIN_BYTES)
        return error_set(error, -EINVAL, "--max-size must be at least %dMiB",
                         STORE_MIN_BYTES >> 20);
    g_autoptr(StoreWriter) writer = g_new0(struct store_writer, 1);

    writer->options = *options;
    writer->options.path = g_strdup(options->path);
    writer->options.vfs = g_strdup(options->vfs);
    writer->buckets.length_ns = options->bucket_ns;
    writer->write_queue = write_queue_new();
    thinning_init(&writer->thinning, &writer->dictionary);
    live_init(&writer->live, &writer->dictionary);
    int status = writer_attach(writer, error);

    if (status < 0)
        return status;
    /* A full disk is no reason not to start: the write queue keeps what cannot be written. */
    write_queue_write(writer->write_queue, &writer->file);
    writer_recover(writer, NULL);
    *result = g_steal_pointer(&writer);
    return 0;
}

void store_writer_close(struct store_writer *writer)
{
    if (!writer)
        return;
    maintenance_cancel(writer);
    buckets_clear(&writer->buckets);
    thinning_clear(&writer->thinning);
    label_interner_clear(&writer->labels);
    object_interner_clear(&writer->objects);
    live_clear(&writer->live);
    dictionary_clear(&writer->dictionary);
    g_ptr_array_unref(writer->write_queue);
    store_file_close(&writer->file);
    g_free(writer->set_aside);
    g_free((char *)writer->options.path);
    g_free((char *)writer->options.vfs);
    g_free(writer);
}

void writer_begin_run(struct store_writer *writer, int64_t now_ns)
{
    writer->latest_ns = now_ns;
    buckets_start(&writer->buckets, now_ns);
    write_queue_add(writer->write_queue,
                    "UPDATE store SET running = 1, last_slice = max(last_slice, ?)",
                    SQL_VALUES(writer->buckets.run), NULL);
    live_resume(&writer->live, writer->buckets.run, now_ns);
    store_writer_loss(writer, now_ns, "store_dropped", writer->dropped_in_gap);
    writer->dropped_in_gap = 0;
}

void writer_end_run(struct store_writer *writer, enum store_event_kind why, const char *text)
{
    if (!writer->buckets.run)
        return;
    live_suspend(&writer->live, writer->latest_ns, false);
    buckets_stop(&writer->buckets, writer->latest_ns);
    writer_add_event(writer, &(struct store_event){writer->latest_ns, why, .text = text});
}

static void add_to_losses(struct store_writer *writer, struct bucket *bucket, const char *name,
                          unsigned cell, uint64_t count)
{
    struct row row = {bucket->slice.from_ns, bucket->slice.to_ns};

    row.cells[CELL_NAME] = dictionary_name(&writer->dictionary, name);
    row.cells[cell] = count;
    buckets_append(&writer->buckets, bucket, SERIES_LOSSES, &row);
}

/* A lost share needs the number of records that were kept, so that is stored beside the losses. */
static void count_kept(struct store_writer *writer, struct bucket *bucket)
{
    if (bucket->slice.from_ns == bucket->slice.to_ns)
        return;
    for (int id = 0; id < SERIES_COUNT; id++) {
        if (bucket->kept[id] && loss_subject(id))
            add_to_losses(writer, bucket, loss_subject(id), LOSS_KEPT, bucket->kept[id]);
        bucket->kept[id] = 0;
    }
}

/* Turns the rows of a series that the WAL could never hold into a loss of that bucket. */
static void leave_out(struct store_writer *writer, struct bucket *bucket, enum series_id id)
{
    const char *subject = loss_subject(id) ?: "store";
    g_autofree char *name = g_strconcat(subject, "_bucket_too_big", NULL);
    size_t rows = buckets_drop(&writer->buckets, bucket, id);

    buckets_remove_losses(&writer->buckets, bucket, dictionary_name(&writer->dictionary, subject));
    log_warning("left out %zu rows of a bucket that is too big for this store: raise --max-size, "
                "or lower --bucket",
                rows);
    writer->status.dropped_records += rows;
    add_to_losses(writer, bucket, name, LOSS_LOST, rows);
}

static void write_bucket(struct store_writer *writer, struct bucket *bucket)
{
    enum series_id too_big;

    count_kept(writer, bucket);
    while (write_queue_write(writer->write_queue, &writer->file) &&
           !buckets_write(&writer->buckets, bucket, &writer->file, &too_big))
        leave_out(writer, bucket, too_big);
}

static void write_buckets(struct store_writer *writer, bool open_too)
{
    for (GList *link = writer->buckets.queue.head, *next; link; link = next) {
        struct bucket *bucket = link->data;
        struct slice slice = bucket->slice;

        next = link->next;
        if (!slice.sealed && !open_too)
            return;
        write_bucket(writer, bucket);
        if (writer->file.sql.failure)
            return;
        if (slice.sealed)
            writer->status.watermark_ns = slice.to_ns;
    }
}

static bool holds_too_much(const struct store_writer *writer)
{
    const struct buckets *buckets = &writer->buckets;
    const struct bucket *oldest = buckets->queue.head ? buckets->queue.head->data : NULL;

    return buckets->held_bytes > HOLD_BYTES ||
           writer->write_queue->len > WRITE_QUEUE_MAX_CHANGES / 2 ||
           (oldest && (oldest->slice.run != buckets->run ||
                       writer->latest_ns - oldest->end_ns > HOLD_NS + buckets->length_ns));
}

int writer_write_out(struct store_writer *writer, bool open_too)
{
    bool was_failing = writer->problem.message[0];
    int64_t began_ns = clock_monotonic_ns();

    /* A dictionary look-up may have failed meanwhile. That only made a duplicate entry, so the
     * failure is cleared. */
    writer_recover(writer, NULL);
    write_buckets(writer, open_too);
    write_queue_write(writer->write_queue, &writer->file);
    int failure = writer_recover(writer, &writer->problem);

    writer->status.busy_ns += clock_monotonic_ns() - began_ns;
    if (failure) {
        if (!was_failing)
            log_error("cannot write %s: %s", writer->options.path, writer->problem.message);
        writer->status.write_errors++;
        if (holds_too_much(writer))
            writer_end_run(writer, STORE_EVENT_WRITE_FAILED, writer->problem.message);
        if (failure == -ENOSPC) {
            store_file_checkpoint(&writer->file);
            writer_give_up_held(writer);
        }
        return failure;
    }
    if (was_failing)
        log_info("writing %s works again", writer->options.path);
    writer->problem.message[0] = '\0';
    dictionary_trim(&writer->dictionary, false);
    live_trim(&writer->live);
    if (writer->started && !writer->buckets.run)
        writer_begin_run(writer, writer->latest_ns);
    return 0;
}

void store_writer_start(struct store_writer *writer, int64_t now_ns, unsigned hz)
{
    writer->started = true;
    writer->buckets.period_ns = hz ? NS_PER_SECOND / hz : 0;
    writer_begin_run(writer, now_ns);
}

static void advance(struct store_writer *writer, int64_t now_ns)
{
    if (writer->buckets.run && now_ns - writer->latest_ns > LEAP_NS) {
        writer_end_run(writer, STORE_EVENT_CLOCK_STEP, NULL);
        writer_begin_run(writer, now_ns);
    }
    writer->latest_ns = MAX(writer->latest_ns, now_ns);
}

int store_writer_stop(struct store_writer *writer, int64_t now_ns, enum store_event_kind why)
{
    if (now_ns - writer->latest_ns <= LEAP_NS)
        advance(writer, now_ns);
    writer_end_run(writer, why, NULL);
    live_suspend(&writer->live, now_ns, true);
    writer->started = false;
    int result = writer_write_out(writer, true);

    if (result < 0)
        return result;
    /* This comes last, so that the next start can tell a crash from a clean stop. */
    write_queue_add(writer->write_queue, "UPDATE store SET running = 0", SQL_NO_VALUES, NULL);
    return writer_write_out(writer, true);
}

int store_writer_flush(struct store_writer *writer, int64_t now_ns)
{
    advance(writer, now_ns);
    if (writer->buckets.run)
        buckets_extend(&writer->buckets, now_ns);
    return writer_write_out(writer, true);
}

int store_writer_seal(struct store_writer *writer, int64_t complete_ns)
{
    int64_t sealed_ns = writer->buckets.open_from_ns;

    advance(writer, complete_ns);
    if (writer->buckets.run)
        buckets_seal(&writer->buckets, complete_ns);
    if (writer->problem.message[0])
        return writer_write_out(writer, true);
    return writer->buckets.open_from_ns != sealed_ns ? writer_write_out(writer, false) : 0;
}

void store_writer_status(struct store_writer *writer, struct store_status *status)
{
    *status = writer->status;
    status->size_bytes = store_file_size(writer->options.path);
    status->limit_bytes = writer->file.limit_bytes;
    status->thinned_stacks = writer->thinning.thinned;
    status->problem = writer->problem.message;
    for (int i = 0; i < STORE_WARNING_COUNT; i++)
        status->warnings[i] = writer->warnings[i].message;
}
