/* The road from the kernel's records to the store: rings and censuses in, through the process table
 * and the resolver, to samples and ledgers. It keeps no time; the collector says when to do what.
 */
#pragma once

#include "collect/rings.h"
#include "collect/samples.h"
#include "collect/sweeper.h"

struct intake_options {
    const struct collector_options *collector;
    sd_event *event;
    struct symbolizer *symbolizer;
    const struct journal *journal;
    struct programs *programs;   /* opened; intake_open() loads them */
    void (*on_wake)(void *data); /* the rings want draining before their time */
    void *data;
};

/* Read-only outside intake.c. */
struct intake {
    struct intake_options options;
    const char *disabled[PART_COUNT + 1];
    struct process_table *processes;
    struct rings *rings;
    struct sweeper *sweeper; /* NULL without off-CPU stacks */
    struct bpf_link *census;
    struct samples samples;
    uint64_t counters[COUNTERS]; /* as last read */
    uint64_t malformed_records;
    struct time_span retake; /* for the next census */
    bool reports_were_lost;
    bool wants_rescope; /* the kernel has asked for a census with CENSUS_RESCOPE */
};

/* `intake` is all zero, and must not move. Close it even if this fails. */
int intake_open(struct intake *intake, const struct intake_options *options, struct error *error);
void intake_close(struct intake *intake);

/* As rings_drain(). */
size_t intake_drain(struct intake *intake, int64_t pause_ns);

/* Brings every thread's counters up to `orders.time_ns`, and asks for the stacks that are due.
 * Returns the ticket for intake_has_swept(). */
uint64_t intake_census(struct intake *intake, struct census_orders orders);
bool intake_has_swept(const struct intake *intake, uint64_t ticket);

/* Stores what the kernel has counted as lost since the last call. */
void intake_book_losses(struct intake *intake, uint64_t now_ns);

/* Gives up on the records from before `before_ns` that never came. */
void intake_settle(struct intake *intake, uint64_t before_ns);

/* Takes all threads out of the scope, and stores all that is left, named or not. */
void intake_finish(struct intake *intake, uint64_t now_ns);

/* The name of a counter in the store and in the status. */
extern const char *const intake_counter_names[COUNTERS];
