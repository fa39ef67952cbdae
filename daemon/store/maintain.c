/* Runs upkeep for a few milliseconds at a time, and handles its failures. */
#include "base/clock.h"
#include "base/log.h"
#include "store/recovery.h"
#include "store/upkeep/maintenance.h"
#include "store/warnings.h"
#include "store/writer.h"

#define SLICE_OF_WORK_NS (4 * NS_PER_MS)

static bool work_for_a_while(struct store_writer *writer)
{
    int64_t until_ns = clock_get_ns(writer->options.clock, CLOCK_MONOTONIC) + SLICE_OF_WORK_NS;
    bool has_more;

    writer_update_limits(writer);
    warnings_update(writer);
    /* Upkeep stops while the WAL is over half full, to leave the rest for samples. */
    do
        has_more = store_file_relieve(&writer->file) && maintenance_step(writer);
    while (has_more && !writer->file.sql.failure &&
           clock_get_ns(writer->options.clock, CLOCK_MONOTONIC) < until_ns);
    bool was_failing = writer->maintenance_problem.message[0];

    if (writer_recover(writer, &writer->maintenance_problem) < 0) {
        maintenance_cancel(writer);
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

bool store_writer_maintain(struct store_writer *writer)
{
    int64_t began_ns = clock_get_ns(writer->options.clock, CLOCK_MONOTONIC);

    writer_recover(writer, NULL);
    bool has_more = writer->file.sql.db && work_for_a_while(writer);

    writer->status.busy_ns += clock_get_ns(writer->options.clock, CLOCK_MONOTONIC) - began_ns;
    if (has_more)
        return true;
    /* Seals may be many seconds apart, so this is where a failed write is tried again. */
    return writer->problem.message[0] && writer_write_out(writer, true) == 0;
}
