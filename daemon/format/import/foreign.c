/* The table of formats that are refused by name. Several would pass for folded stacks. */
#include "format/import/foreign.h"

#include <errno.h>
#include <glib.h>
#include <string.h>

#define MAGIC(text) text, sizeof(text) - 1
#define PPROF_REPORT "a report of pprof's; give the profile that it was made from"

static const struct {
    const char *magic;
    size_t length;
    const char *advice;
} foreign_formats[] = {
    {MAGIC("FLR\0"),
     "a Java Flight Recorder (JFR) file; async-profiler's `jfrconv -o collapsed FILE out.folded` "
     "turns it into folded stacks, which this command reads"},
    {MAGIC("PERFILE"), "perf's binary data; pipe `perf script -i FILE` to this command"},
    {MAGIC("SQLite format"), "a database; `pilotlight query --db` reads a store"},
    {MAGIC("JAVA PROFILE 1.0"), "a Java heap dump, which has objects but no profile"},
    {MAGIC("{\"snapshot\":{"),
     "a V8 heap snapshot, which has objects but no profile; `node --heap-prof` writes one"},
    {MAGIC("v8-version,"), "V8's log from --prof; `node --cpu-prof` writes a profile"},
    {MAGIC("heap_v2/"),
     "jemalloc's heap profile; pipe `jeprof --collapsed PROGRAM FILE` to this command"},
    {MAGIC("# callgrind format"), "Callgrind's output, which has calls but no stacks"},
    {MAGIC("PeriodType: "), PPROF_REPORT},
    {MAGIC("--- symbol\n"), PPROF_REPORT},
};

int foreign_refuse(const char *head, size_t size, struct error *error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(foreign_formats); i++)
        if (size >= foreign_formats[i].length &&
            memcmp(head, foreign_formats[i].magic, foreign_formats[i].length) == 0)
            return error_set(error, -EINVAL, "it is %s", foreign_formats[i].advice);
    if (g_str_has_prefix(head, "go 1.") && memmem(head, MIN(size, 16), " trace\0", 7))
        return error_set(error, -EINVAL,
                         "it is a Go execution trace; `go tool trace -pprof=sync FILE` writes a "
                         "profile of its waits");
    return 0;
}
