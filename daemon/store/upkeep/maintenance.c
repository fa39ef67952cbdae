/* Chooses the next step of maintenance. One job runs at a time, and making room comes first. */
#include "store/upkeep/maintenance.h"

/* More than most queued changes take in the database. */
#define CHANGE_BYTES 256

void maintenance_cancel(struct store_writer *writer)
{
    g_clear_pointer(&writer->rollup, rollup_free);
    gc_cancel(writer);
}

/* Writes a long queue early and in batches, so that the next seal stays short. */
static bool write_ahead(struct store_writer *writer)
{
    return !writer->problem.message[0] && writer->write_queue->len >= writer->file.batch_rows &&
           write_queue_write_some(writer->write_queue, &writer->file);
}

/* Garbage collection must first write the queue. In a store at its limit that fails until expiry
 * has freed some pages. But it must not wait for writing to work again: if the dictionary is what
 * fills the store, expiry alone would go on until no history is left. */
static bool may_collect_garbage(struct store_writer *writer)
{
    return !writer->problem.message[0] ||
           store_file_unused(&writer->file) >= (uint64_t)writer->write_queue->len * CHANGE_BYTES;
}

bool maintenance_step(struct store_writer *writer)
{
    if (writer->rollup && expire_beside_rollup(writer))
        return true;
    if (writer->rollup)
        rollup_step(writer);
    else if (writer->gc)
        gc_step(writer);
    else
        return expire_hidden(writer) || expire_waits_and_events(writer) ||
               (may_collect_garbage(writer) && gc_begin(writer)) || expire_for_disk(writer) ||
               expire_by_size(writer) || expire_by_age(writer) ||
               store_file_shrink(&writer->file) || write_ahead(writer) ||
               (!writer->problem.message[0] && (rollup_begin(writer, SLICE_MINUTE, false) ||
                                                rollup_begin(writer, SLICE_HOUR, false)));
    return true;
}
