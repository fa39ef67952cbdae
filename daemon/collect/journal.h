/* Where the parts of the collector write, and how kernel time becomes the store's. */
#pragma once

#include <stdint.h>

#include "store/writer.h"

struct journal {
    struct store_writer *writer;
    uint64_t bucket_ns;
    /* Unix time less CLOCK_MONOTONIC. It holds for a whole run: a step of the clock ends the run.
     */
    int64_t offset_ns;
};

static inline int64_t journal_time(const struct journal *journal, uint64_t monotonic_ns)
{
    return (int64_t)monotonic_ns + journal->offset_ns;
}

/* The start of the bucket that holds an instant, both on CLOCK_MONOTONIC. Just after boot it can be
 * negative. */
static inline int64_t journal_bucket_start(const struct journal *journal, uint64_t monotonic_ns)
{
    return (int64_t)monotonic_ns -
           journal_time(journal, monotonic_ns) % (int64_t)journal->bucket_ns;
}
