/* The counters that a JVM keeps for jstat, unless it has -XX:-UsePerfData. */
#pragma once

#include "runtime/hotspot/jvm.h"

enum {
    PERF_DATA_MAX_COUNTERS = 8
};

/* Offsets of 64-bit values, from the start of the counters. */
struct perf_counters {
    uint32_t count;
    uint32_t offsets[PERF_DATA_MAX_COUNTERS];
};

struct perf_data {
    struct perf_counters collections; /* of each collector */
    struct perf_counters spaces;      /* the bytes in use in each, but for eden */
};

/* Returns false if the bytes do not have both sorts of counter. */
bool perf_data_parse(const void *bytes, size_t size_bytes, struct perf_data *out);

/* For g_free(), or NULL. */
struct perf_data *perf_data_find(const struct jvm *jvm);

/* What the heap held after the last collection. Returns false if there has been none. */
bool perf_data_read_heap(const struct jvm *jvm, const struct perf_data *data, uint64_t *bytes);
