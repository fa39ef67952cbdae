/* A simulated host that gives every kind of record. What it does in a second follows from the seed
 * and that second alone, so the right answer for any range can be worked out apart from a store. */
#pragma once

#include "rig.h"

struct host {
    uint32_t seed;
    unsigned samples; /* a second */
    unsigned variety; /* of functions at each level; 0 makes every stack and process new */
    int64_t start;    /* the second, from T0, at which the writer was started */
};

/* Records the seconds [from, to), sealing and maintaining as a collector does. */
void host_run(const struct host *host, struct rig *rig, int64_t from, int64_t to);

/* Records one second, and nothing else. */
void host_record(const struct host *host, struct rig *rig, int64_t second);

struct totals host_totals(const struct host *host, int64_t from, int64_t to);

/* Asserts that the store has exactly these totals. */
void assert_store_has(const struct host *host, const char *path, int64_t from, int64_t to);
