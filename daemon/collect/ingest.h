/* Reads records from the BPF rings and the thread poll, and passes stacks to the resolver and
 * counters to thread accounting. It has no timer: the collector says when to drain and to poll.
 * It reaches the kernel through its two sources, so a recording can take the kernel's place. */
#pragma once

#include "collect/common/record_source.h"
#include "collect/kernel/cpu_load.h"
#include "collect/losses.h"
#include "collect/samples.h"

/* All are borrowed, and must outlive the ingest. */
struct ingest_options {
    const struct collector_options *collector; /* needed only while opening */
    sd_event *event;
    struct symbolizer *symbolizer;
    struct store_writer *writer;
    const struct timebase *timebase;
    struct record_source *records;
    struct process_source *processes;
    /* Gets unwind rows and allocation probes. Load it after ingest_open(), which sizes its maps.
     * NULL in a replay. */
    struct collector_bpf *bpf;
};

/* Read-only outside ingest.c. */
struct ingest {
    struct ingest_options options;
    struct process_table *processes;
    struct samples samples;
    uint64_t counters[COUNTERS]; /* as last read */
    struct losses losses;
    uint64_t polled_ns; /* the time of the last thread poll */
    uint64_t malformed_records;
    struct time_span retake; /* blocked stacks that the next thread poll asks for again */
    struct cpu_load cpu_load;
    bool reads_cpu_load; /* some of the host is outside the scope */
    bool reports_were_lost;
    bool wants_rescope; /* the kernel has asked for a poll with THREAD_POLL_RESCOPE */
};

/* `ingest` is all zero, and must not move. Close it even if this fails. */
int ingest_open(struct ingest *ingest, const struct ingest_options *options, struct error *error);
void ingest_close(struct ingest *ingest);

/* As the record source's `drain` and `drain_is_paused`. */
size_t ingest_drain(struct ingest *ingest, int64_t pause_ns);
bool ingest_drain_is_paused(const struct ingest *ingest);

/* Brings every thread's counters up to `orders.time_ns`, and asks for the stacks that are due.
 * Returns the ticket for ingest_has_blocked_stacks(). */
uint64_t ingest_poll_threads(struct ingest *ingest, struct thread_poll_orders orders);
bool ingest_has_blocked_stacks(const struct ingest *ingest, uint64_t ticket);

/* Stores what the kernel has counted as lost since the last call, at the times of the losses. */
void ingest_store_losses(struct ingest *ingest, uint64_t now_ns);

/* Stops waiting for records from before `before_ns`, which must have been lost. */
void ingest_settle(struct ingest *ingest, uint64_t before_ns);

/* Takes all threads out of the scope, and stores all that is left, named or not. */
void ingest_finish(struct ingest *ingest, uint64_t now_ns);

/* The name of a counter in the store and in the status. */
extern const char *const ingest_counter_names[COUNTERS];
