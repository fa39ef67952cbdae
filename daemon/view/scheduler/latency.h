/* Run-queue latency: a histogram and its percentiles. */
#pragma once

#include <stddef.h>

#include "store/series/records.h"

struct latency_bucket {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t count;
};

struct latency {
    uint64_t count; /* of waits for a CPU */
    uint64_t p50_ns;
    uint64_t p99_ns;
    uint64_t max_ns;
    struct latency_bucket buckets[STORE_LATENCY_BINS]; /* from the first in use to the last */
    size_t bucket_count;
};

struct latency latency_from_counters(const struct store_counters *counters);
