/* Where the parts of the collector write, and how kernel time becomes the store's. */
#pragma once

#include <stdint.h>

#include "store/writer.h"

struct timebase {
    struct store_writer *writer;
    uint64_t bucket_ns;
    /* Unix time less CLOCK_MONOTONIC. It holds for a whole run: a step of the clock ends the run.
     */
    int64_t offset_ns;
};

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
