/* Stores what BPF could not send, at the times when that happened, and reports it in the log. */
#pragma once

#include "bpf/records/loss_slots.h"
#include "collect/common/timebase.h"
#include "store/writer.h"

/* All zero at first. */
struct losses {
    uint64_t read_ns;                    /* the slots are empty up to here; 0 between runs */
    struct time_span marked[LOSS_KINDS]; /* slots that are known to lack something */
    uint64_t unlogged[LOSS_KINDS];
    struct time_span unlogged_span;
    uint64_t logged_ns;
};

struct losses_source {
    struct loss_slot *slots;  /* LOSS_SLOTS of them, which BPF may be writing */
    const char *const *names; /* by kind */
    struct store_writer *writer;
    const struct timebase *timebase;
    uint64_t polled_ns; /* the last thread poll, up to which the counters are right */
};

/* Takes the losses since the last call out of the slots. */
void losses_store(struct losses *losses, const struct losses_source *source, uint64_t now_ns);

/* Logs what is left, and forgets the run's times. */
void losses_end_run(struct losses *losses, const struct losses_source *source);
