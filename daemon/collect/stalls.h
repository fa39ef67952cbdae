/* Notices that the collector's loop has stood still for seconds, and logs why. */
#pragma once

#include <stdint.h>

/* Where the loop's time has gone. All are totals, but for the time itself. */
struct loop_times {
    int64_t now_ns;
    int64_t cpu_ns;
    int64_t run_queue_ns;
    int64_t store_ns; /* in the store's writes, waiting included */
};

/* Reads the calling thread's times. */
struct loop_times stalls_read_times(int64_t store_ns);

/* Returns what held the loop up between two readings that should be a second apart, or NULL if
 * nothing did. */
const char *stalls_find_cause(const struct loop_times *before, const struct loop_times *after);

/* Call it once a second. `last` is all zero at first. */
void stalls_check(struct loop_times *last, int64_t store_ns);
