/* The road from the kernel's records to the store: rings and censuses in, through the process table
 * and the resolver, to samples and ledgers. It keeps no time; the collector says when to do what.
 */
#pragma once

#include "collect/kernel/blocked_stacks.h"
#include "collect/kernel/rings.h"
#include "collect/samples.h"

struct ingest_options {
    const struct collector_options *collector;
    sd_event *event;
    struct symbolizer *symbolizer;
    const struct timebase *timebase;
    struct programs *programs;   /* opened; ingest_open() loads them */
    void (*on_wake)(void *data); /* the rings want draining before their time */
    void *data;
};

/* Read-only outside ingest.c. */
struct ingest {
    struct ingest_options options;
    const char *disabled[PART_COUNT + 1];
    struct process_table *processes;
    struct rings *rings;
    struct blocked_stacks *blocked_stacks; /* NULL without off-CPU stacks */
    struct bpf_link *thread_poll;
    struct samples samples;
    uint64_t counters[COUNTERS]; /* as last read */
    uint64_t malformed_records;
    struct time_span retake; /* for the next census */
    bool reports_were_lost;
    bool wants_rescope; /* the kernel has asked for a census with THREAD_POLL_RESCOPE */
};

/* `intake` is all zero, and must not move. Close it even if this fails. */
int ingest_open(struct ingest *ingest, const struct ingest_options *options, struct error *error);
void ingest_close(struct ingest *ingest);

/* As rings_drain(). */
size_t ingest_drain(struct ingest *ingest, int64_t pause_ns);

/* Brings every thread's counters up to `orders.time_ns`, and asks for the stacks that are due.
 * Returns the ticket for ingest_has_blocked_stacks(). */
uint64_t ingest_poll_threads(struct ingest *ingest, struct thread_poll_orders orders);
bool ingest_has_blocked_stacks(const struct ingest *ingest, uint64_t ticket);

/* Stores what the kernel has counted as lost since the last call. */
void ingest_store_losses(struct ingest *ingest, uint64_t now_ns);

/* Gives up on the records from before `before_ns` that never came. */
void ingest_settle(struct ingest *ingest, uint64_t before_ns);

/* Takes all threads out of the scope, and stores all that is left, named or not. */
void ingest_finish(struct ingest *ingest, uint64_t now_ns);

/* The name of a counter in the store and in the status. */
extern const char *const ingest_counter_names[COUNTERS];
