/* What the collector reads from the BPF programs: the rings, the thread poll, the stacks of blocked
 * threads and the counters. kernel/live_records.c reads the running kernel. A test can answer from
 * a recording instead. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "bpf/records/loss_slots.h"

#define DRAIN_NO_PAUSE INT64_MAX

/* `record` has `size_bytes`, at least a header's, and is valid during the call. */
typedef void record_fn(const struct record_header *record, size_t size_bytes, void *data);

struct record_source {
    bool has_wakers;              /* it sends RECORD_WAKER */
    struct loss_slot *loss_slots; /* LOSS_SLOTS of them; ingest empties those that it reads */
    /* Set by ingest. */
    record_fn *on_record;
    void *data;

    /* Hands over every record that was written before the call, and no more, however fast they
     * come. Returns their number. At the time `pause_ns` it pauses, and the next call that may
     * pause goes on to the same end. */
    size_t (*drain)(struct record_source *source, int64_t pause_ns);
    bool (*drain_is_paused)(struct record_source *source);

    /* Visits every thread, and sets `orders->stacks_due`. Returns a new array of the bytes of
     * struct thread_report. */
    GByteArray *(*poll_threads)(struct record_source *source, struct thread_poll_orders *orders);

    /* Starts taking the stacks that a poll found due. They arrive through `drain`. Returns a ticket
     * for `has_blocked_stacks`, or 0 if no stack will come. */
    uint64_t (*request_blocked_stacks)(struct record_source *source,
                                       const struct thread_poll_orders *orders);
    bool (*has_blocked_stacks)(struct record_source *source, uint64_t ticket);

    /* The totals over all CPUs, since the programs were loaded. */
    void (*read_counters)(struct record_source *source, uint64_t counters[COUNTERS]);
};
