/* The collector's time: which clock it reads, how the kernel's monotonic time becomes the store's
 * Unix time, and where buckets begin. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

struct timebase {
    uint64_t bucket_ns;
    /* Unix time less CLOCK_MONOTONIC. It holds for a whole run, since a clock step ends the run. */
    int64_t offset_ns;
    const struct clock *clock;
};

/* On CLOCK_MONOTONIC, as the times in records are. */
static inline int64_t timebase_now(const struct timebase *timebase)
{
    return clock_get_ns(timebase->clock, CLOCK_MONOTONIC);
}

static inline int64_t timebase_time(const struct timebase *timebase, uint64_t monotonic_ns)
{
    return (int64_t)monotonic_ns + timebase->offset_ns;
}

/* The start of the bucket that holds an instant, both on CLOCK_MONOTONIC. Just after boot it can be
 * negative. */
static inline int64_t timebase_bucket_start(const struct timebase *timebase, uint64_t monotonic_ns)
{
    return (int64_t)monotonic_ns -
           timebase_time(timebase, monotonic_ns) % (int64_t)timebase->bucket_ns;
}
