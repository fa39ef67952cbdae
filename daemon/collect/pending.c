/* Counts the resolver's waiting stacks in the open buckets, for the time of one flush. */
#include "collect/pending.h"

#include "store/series/losses.h"

static const char *const names[RECORD_TYPES] = {
    [RECORD_CPU] = LOSS_PENDING_PREFIX "cpu",
    [RECORD_WAIT] = LOSS_PENDING_PREFIX "offcpu",
    [RECORD_WAITING] = LOSS_PENDING_PREFIX "offcpu",
    [RECORD_WAKER] = LOSS_PENDING_PREFIX LOSS_SUBJECT_WAKER,
    [RECORD_FAULT] = LOSS_PENDING_PREFIX "faults",
    [RECORD_ALLOC] = LOSS_PENDING_PREFIX "alloc",
    [RECORD_TASK] = LOSS_PENDING_PREFIX "tasks",
};

struct pending {
    const struct ingest_options *options;
    uint64_t before_ns;
    bool was_counted[RECORD_TYPES];
};

static void count_record(const void *record, void *data)
{
    const struct record_header *header = record;
    struct pending *pending = data;

    if (header->time_ns >= pending->before_ns || !names[header->type])
        return;
    pending->was_counted[header->type] = true;
    store_writer_loss(pending->options->writer,
                      timebase_time(pending->options->timebase, header->time_ns),
                      names[header->type], 1);
}

int pending_flush(const struct ingest *ingest, uint64_t time_ns, bool has_blocked_stacks)
{
    const struct ingest_options *options = &ingest->options;
    struct pending pending = {options, time_ns};

    resolver_visit_pending(ingest->samples.resolver, count_record, &pending);
    if (!has_blocked_stacks)
        count_record(&(struct record_header){RECORD_WAITING, .time_ns = time_ns - 1}, &pending);
    int result = store_writer_flush(options->writer, timebase_time(options->timebase, time_ns));

    for (int type = 0; type < RECORD_TYPES; type++)
        if (pending.was_counted[type])
            store_writer_retract_loss(options->writer, names[type]);
    return result;
}
