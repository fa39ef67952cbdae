/* Chooses the next step of maintenance. One job runs at a time, and making room comes first. */
#include "base/clock.h"
#include "base/log.h"
#include "store/maintenance.h"

#define SLICE_OF_WORK_NS (4 * NS_PER_MS)

void writer_cancel_maintenance(struct store_writer *writer)
{
    g_clear_pointer(&writer->rollup, rollup_free);
    sweep_cancel(writer);
}

/* Spreads a burst of new stacks over time, in place of writing them all at the next seal. */
static bool write_ahead(struct store_writer *writer)
{
    return !writer->problem.message[0] && writer->journal->len >= writer->file.batch_rows &&
           journal_write_some(writer->journal, &writer->file);
}

static bool step(struct store_writer *writer)
{
    if (writer->rollup && expire_beside_rollup(writer))
        return true;
    if (writer->rollup)
        rollup_step(writer);
    else if (writer->sweep)
        sweep_step(writer);
    else
        return expire_hidden(writer) || expire_waits_and_events(writer) ||
               (!writer->problem.message[0] && sweep_begin(writer)) || expire_by_size(writer) ||
               expire_by_age(writer) || store_file_shrink(&writer->file) || write_ahead(writer) ||
               (!writer->problem.message[0] && (rollup_begin(writer, SLICE_MINUTE, false) ||
                                                rollup_begin(writer, SLICE_HOUR, false)));
    return true;
}

bool store_writer_maintain(struct store_writer *writer)
{
    int64_t until_ns = clock_monotonic_ns() + SLICE_OF_WORK_NS;
    bool has_more;

    writer_recover(writer, NULL);
    if (!writer->file.sql.db)
        return false;
    store_file_limit(&writer->file, writer->options.max_bytes, writer->options.min_free_bytes);
    /* What room the WAL has left is for samples. */
    do
        has_more = store_file_relieve(&writer->file) && step(writer);
    while (has_more && !writer->file.sql.failure && clock_monotonic_ns() < until_ns);
    bool was_failing = writer->maintenance_problem.message[0];

    if (writer_recover(writer, &writer->maintenance_problem) < 0) {
        writer_cancel_maintenance(writer);
        if (!was_failing)
            log_warning("cannot tidy %s: %s", writer->options.path,
                        writer->maintenance_problem.message);
        writer->status.write_errors++;
        return false;
    }
    if (!has_more)
        writer->maintenance_problem.message[0] = '\0';
    return has_more;
}
