/* A writer's life: opening, runs, and writing buckets or holding them while that fails. */
#include "store/writer.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/recovery.h"
#include "store/upkeep/maintenance.h"

/* What is held for a store that cannot be written, before new records are dropped. */
#define HOLD_NS (30 * NS_PER_SECOND)
#define HOLD_BYTES (32 << 20)
#define RETRY_NS NS_PER_SECOND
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
    live_init(&writer->live, &writer->dictionary);
    int status = writer_attach(writer, error);

    if (status < 0)
        return status;
    /* A full disk is no reason not to start: the journal keeps what cannot be written. */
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
    writer->retry_ns = 0;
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

/* Puts the samples that a bucket kept beside its losses, for the lost share. */
static void count_samples(struct store_writer *writer, struct bucket *bucket)
{
    for (int kind = KIND_CPU; kind <= KIND_FAULTS; kind++) {
        struct row row = {bucket->slice.from_ns, bucket->slice.to_ns};

        if (!bucket->samples[kind] || row.from_ns == row.to_ns)
            continue;
        row.cells[CELL_NAME] = dictionary_name(&writer->dictionary, sample_kind_names[kind]);
        row.cells[LOSS_KEPT] = bucket->samples[kind];
        bucket->samples[kind] = 0;
        buckets_append(&writer->buckets, bucket, SERIES_LOSSES, &row);
    }
}

static void write_buckets(struct store_writer *writer, bool open_too)
{
    for (GList *link = writer->buckets.queue.head, *next; link; link = next) {
        struct bucket *bucket = link->data;
        struct slice slice = bucket->slice;

        next = link->next;
        if (!slice.sealed && !open_too)
            return;
        count_samples(writer, bucket);
        if (!write_queue_write(writer->write_queue, &writer->file))
            return;
        size_t left_out = buckets_write(&writer->buckets, bucket, &writer->file);

        if (left_out) {
            log_warning("left out %zu rows of a bucket that is too big for this store: raise "
                        "--max-size, or lower --bucket",
                        left_out);
            writer->status.dropped_records += left_out;
            store_writer_loss(writer, writer->latest_ns, "store_dropped", left_out);
        }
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

static int write_out(struct store_writer *writer, bool open_too)
{
    bool was_failing = writer->problem.message[0];

    /* A failed look-up has cost nothing but a second entry. */
    writer_recover(writer, NULL);
    write_buckets(writer, open_too);
    write_queue_write(writer->write_queue, &writer->file);
    int failure = writer_recover(writer, &writer->problem);

    if (failure) {
        if (!was_failing)
            log_error("cannot write %s: %s", writer->options.path, writer->problem.message);
        writer->status.write_errors++;
        writer->retry_ns = writer->latest_ns + RETRY_NS;
        if (holds_too_much(writer))
            writer_end_run(writer, STORE_EVENT_WRITE_FAILED, writer->problem.message);
        if (failure == -ENOSPC)
            writer_give_up_held(writer);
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
    int result = write_out(writer, true);

    if (result < 0)
        return result;
    /* Last, so that a crash before this is known for one. */
    write_queue_add(writer->write_queue, "UPDATE store SET running = 0", SQL_NO_VALUES, NULL);
    return write_out(writer, true);
}

int store_writer_flush(struct store_writer *writer, int64_t now_ns)
{
    advance(writer, now_ns);
    if (writer->buckets.run)
        buckets_extend(&writer->buckets, now_ns);
    return write_out(writer, true);
}

int store_writer_seal(struct store_writer *writer, int64_t complete_ns)
{
    int64_t sealed_ns = writer->buckets.open_from_ns;

    advance(writer, complete_ns);
    if (writer->buckets.run)
        buckets_seal(&writer->buckets, complete_ns);
    if (writer->problem.message[0])
        return writer->latest_ns >= writer->retry_ns ? write_out(writer, false) : -EAGAIN;
    return writer->buckets.open_from_ns != sealed_ns ? write_out(writer, false) : 0;
}

void store_writer_status(struct store_writer *writer, struct store_status *status)
{
    *status = writer->status;
    status->size_bytes = store_file_size(writer->options.path);
    status->limit_bytes = writer->file.limit_bytes;
    status->problem = writer->problem.message;
}
