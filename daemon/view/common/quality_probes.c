/* Allocations are seen only while a process is probed. The rest of the range is a gap, so that a
 * rate is over the probed time alone. */
#include "view/common/quality.h"

#include "base/clock.h"
#include "store/read/read_memory.h"

enum {
    MOST_SLICES = 300
};

/* Rounding, and the moment between a flush and the last word from a probe, make no gap. */
#define LEAST_GAP_NS (20 * NS_PER_MS)

static void add_gap(struct quality *quality, struct quality_span gap)
{
    guint at = quality->gaps->len;

    gap.reason = QUALITY_NOT_PROBED;
    while (at > 0 &&
           g_array_index(quality->gaps, struct quality_span, at - 1).from_ns > gap.from_ns)
        at--;
    g_array_insert_val(quality->gaps, at, gap);
    quality->covered_ns -= gap.to_ns - gap.from_ns;
}

/* Adds the probed parts of a span of collection to `covered`, and the others to `gaps`. */
static void split_span(struct quality *quality, struct quality_span rest, const GArray *probed)
{
    for (guint i = 0; i < probed->len; i++) {
        const struct store_span *span = &g_array_index(probed, struct store_span, i);
        struct quality_span part = {rest.source, MAX(span->from_ns, rest.from_ns),
                                    MIN(span->to_ns, rest.to_ns)};

        if (part.from_ns >= part.to_ns)
            continue;
        if (part.from_ns - rest.from_ns < LEAST_GAP_NS)
            part.from_ns = rest.from_ns;
        else
            add_gap(quality, (struct quality_span){rest.source, rest.from_ns, part.from_ns});
        if (rest.to_ns - part.to_ns < LEAST_GAP_NS)
            part.to_ns = rest.to_ns;
        g_array_append_val(quality->covered, part);
        rest.from_ns = part.to_ns;
    }
    if (rest.from_ns < rest.to_ns)
        add_gap(quality, rest);
}

int quality_read_probes(struct quality *quality, struct store_reader *reader,
                        const struct selection *selection, struct error *error)
{
    const struct store_query query = {
        selection, MAX(selection->to_ns / MOST_SLICES - selection->from_ns / MOST_SLICES, 1)};
    g_autoptr(GArray) probed = g_array_new(false, false, sizeof(struct store_span));
    int result = store_read_probed(reader, &query, probed, error);

    /* Format 1 did not keep these times. */
    if (result < 0 || probed->len == 0)
        return result;

    g_autoptr(GArray) collected = quality->covered;

    quality->covered = g_array_new(false, false, sizeof(struct quality_span));
    for (guint i = 0; i < collected->len; i++)
        split_span(quality, g_array_index(collected, struct quality_span, i), probed);
    return 0;
}
