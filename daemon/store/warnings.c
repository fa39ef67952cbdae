/* Words the warnings of warnings.h. */
#include "store/warnings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"

/* A flood counts as over once no stack has been thinned for this long. */
#define FLOOD_PAUSE_NS NS_PER_MINUTE

static void describe_disk(const struct store_writer *writer, struct error *warning)
{
    g_autofree char *free_size =
        g_format_size_full(writer->file.disk.free_bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *wanted =
        g_format_size_full(writer->options.min_free_bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *limit = g_format_size_full(writer->file.limit_bytes, G_FORMAT_SIZE_IEC_UNITS);

    error_format(warning,
                 "the store's disk is short of space (%s free, and --min-free is %s): detail that "
                 "is over an hour old is given up; to keep the newest hour and the hourly history "
                 "the store may grow to %s, past which they expire too; free some space",
                 free_size, wanted, limit);
}

static void describe_flood(const struct store_writer *writer, struct error *warning)
{
    error_format(warning,
                 "new stacks come faster than the store has room for, so they are resampled "
                 "(%" PRIu64 " so far); totals stay exact; raise --max-size to keep them all",
                 writer->thinning.thinned);
}

static void update(struct store_writer *writer, enum store_warning which, bool holds,
                   void (*describe)(const struct store_writer *, struct error *),
                   const char *all_clear)
{
    struct error *warning = &writer->warnings[which];
    bool held = warning->message[0];

    warning->message[0] = '\0';
    if (holds)
        describe(writer, warning);
    if (holds && !held)
        log_warning("%s", warning->message);
    else if (held && !holds)
        log_info("%s", all_clear);
}

void warnings_update(struct store_writer *writer)
{
    const struct thinning *thinning = &writer->thinning;

    update(writer, STORE_WARNING_DISK, writer->file.disk.is_short, describe_disk,
           "the store's disk has room again");
    update(writer, STORE_WARNING_FLOOD,
           thinning->thinned && ABS(writer->latest_ns - thinning->last_thinned_ns) < FLOOD_PAUSE_NS,
           describe_flood, "all new stacks are kept again");
}
