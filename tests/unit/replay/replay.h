/* Plays a recording through the real ingest, resolver, symbol worker, thread accounting, flush and
 * store, on the recording's own clock and without root. It can add the faults of a busy host.
 * The program must serve as its own symbol worker. Nothing here depends on the test library. */
#pragma once

#include "collect/flush.h"
#include "recording.h"

/* Times count from the start of the recording. All zero is a collector that keeps up. */
struct replay_faults {
    uint64_t worker_silent_until_ns; /* none of the symbol worker's answers is heard before */
    unsigned full_for;               /* bits of enum record_type, which are lost within `full` */
    struct time_span full;
    bool drains_only_for_polls;
    size_t records_per_slice; /* a drain that may pause does so after this many; 0 for never */
};

struct replay {
    struct record_source records;
    struct process_source processes;
    struct clock clock;
    struct replay_faults faults;
    GBytes *recording;
    const struct entry *next;       /* NULL at the end */
    const struct entry *next_event; /* process events are read by their own times */
    GQueue ring;                    /* entries that a drain has yet to hand over */
    bool is_paused;
    bool is_out_of_step;
    bool is_running;
    uint64_t start_ns;
    uint64_t now_ns;
    uint64_t last_ticket;
    uint64_t done_ticket;
    struct loss_slot loss_slots[LOSS_SLOTS];
    uint64_t slots_filled_ns;

    char *directory;
    char *store_path;
    char *program_path;
    char *kallsyms_path;
    sd_event *event;
    struct symbolizer *symbolizer;
    struct store_writer *writer;
    struct timebase timebase;
    struct ingest ingest;
    struct flusher *flusher;
};

/* Free `*out` even if this fails. Its store lasts until then. */
int replay_open(GBytes *recording, struct replay_faults faults, struct replay **out,
                struct error *error);
void replay_free(struct replay *replay);
typedef struct replay Replay;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Replay, replay_free)

/* Does what the collector did next. Returns 1, or 0 once the run has ended and all is stored. */
int replay_step(struct replay *replay, struct error *error);
