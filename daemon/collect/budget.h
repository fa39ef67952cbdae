/* Decides what to shed while the daemon costs more than its budget, and takes that back once there
 * is room. In this order:
 *
 * 1. the waits, wakers and page faults of the processes whose stacks cost most;
 * 2. if CPU samples are then most of the cost, those of processes whose stacks are unusually dear;
 * 3. the rate of all CPU samples.
 *
 * One costly window changes nothing. This is arithmetic only: cost.c measures, and acts on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/records/streams.h"

#define BUDGET_WINDOW_NS INT64_C(5000000000)

/* One stream in one window. */
struct budget_stream {
    struct stream_key key;
    uint64_t offered;
    uint64_t offered_weight;
    double sample_percent; /* what one of its samples costs, as a share of the window */
    /* Set by the review. */
    double kept_share;
    uint64_t threshold; /* as in struct stream; 0 to keep all */
};

struct budget {
    double limit_percent; /* of all CPUs; 0 for none */
    unsigned full_hz;
    unsigned hz;
    unsigned windows_over; /* a bit for each, the last one lowest */
    double last_fixed_percent;
    bool is_shedding; /* some stream has a threshold */
};

/* Sets the rate and the thresholds for the next window. `fixed_percent` is the cost of the last one
 * that belongs to no stream. The streams may change places. */
void budget_review(struct budget *budget, double fixed_percent, struct budget_stream *streams,
                   size_t count);
