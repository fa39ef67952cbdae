/* Measures the CPU time of all the daemon's processes and of BPF's stacks, finds each stream's part
 * of it, and gives BPF the thresholds that the budget chooses. */
#pragma once

#include <jansson.h>

#include "collect/budget.h"
#include "collect/kernel/programs.h"

/* Totals since the start. */
struct cost_times {
    uint64_t collector_ns;
    uint64_t readers_ns;
    uint64_t server_ns;
    uint64_t stacks_ns;     /* in BPF */
    uint64_t first_read_ns; /* the part of `readers_ns` that went on files which were new to them */
    uint64_t records_ns[RECORD_TYPES]; /* the parts of `collector_ns` that went on draining */
};

/* Set the first two members, and leave the rest zero. */
struct cost {
    struct budget budget;
    const struct programs *programs;
    uint64_t began_ns; /* of this window */
    struct cost_times before;
    double percent; /* of the host, in the last window */
    uint64_t shed_samples;
    json_t *shed; /* the streams that have a threshold; or NULL */
};

void cost_clear(struct cost *cost);

/* Call it when a run starts, after the programs have been loaded. */
void cost_begin(struct cost *cost, const struct cost_times *times, uint64_t now_ns);

/* Ends a window and begins the next. The caller then applies `budget.hz`. */
void cost_review(struct cost *cost, const struct cost_times *times, uint64_t now_ns, unsigned cpus);

/* A new object, for `status`. */
json_t *cost_describe(const struct cost *cost, const struct cost_times *times);
