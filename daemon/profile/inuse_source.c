/* The table of the sources of live memory. */
#include "profile/inuse_source.h"

#include <glib.h>
#include <stdbool.h>

const struct inuse_source_info inuse_sources[INUSE_SOURCE_COUNT] = {
    [INUSE_UNKNOWN] = {"unknown", "", ""},
    [INUSE_PAGES] = {"pages", "resident pages, by their first toucher",
                     "Source: sampled page faults whose pages are still resident. It blames the "
                     "first toucher of a page, which need not be the code that holds it now."},
    [INUSE_BLOCKS] = {"blocks", "sampled blocks",
                      "Source: blocks that the process samples itself (otel_memory), less those "
                      "that it has freed. Sizes are estimates, and blocks from before the probes "
                      "were attached are not seen."},
    [INUSE_LIVE] = {"live", "blocks that survived while malloc and free were probed",
                    "Source: probes on malloc and free. It shows sampled blocks that were "
                    "allocated while the probes were on, and had survived at their end. Older "
                    "blocks and later frees are not seen."},
    [INUSE_GO] = {"go", "Go's own heap profile",
                  "Source: the Go runtime's own heap profile. Sizes are estimates from samples. "
                  "What was allocated since the last collection counts at the rate at which its "
                  "stack's objects have survived."},
    [INUSE_HISTOGRAM] = {"histogram", "the JVM's class histogram, shared among allocators",
                         "Source: the JVM's class histogram, as of the last one taken. Each "
                         "class's growth is exact. It is shared among the stacks that allocate "
                         "that class, which need not be those whose objects survive."},
};

char *inuse_sources_summarize(unsigned sources)
{
    GString *text = g_string_new(NULL);

    for (unsigned source = INUSE_UNKNOWN + 1; source < INUSE_SOURCE_COUNT; source++)
        if (sources & 1U << source)
            g_string_append_printf(text, "%s%s", text->len ? " and " : "",
                                   inuse_sources[source].summary);
    return g_string_free(text, false);
}
