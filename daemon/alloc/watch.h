/* The watch over one process's allocations, from the search for its probes to their removal. It
 * stores the samples of each window, and fills the time between windows with estimates. */
#pragma once

#include "alloc/prober.h"
#include "collect/collector.h"
#include "collect/resolver.h"
#include "collect/roster.h"

/* What all watches have in common. */
struct watch_context {
    const struct journal *journal;
    struct resolver *resolver;
    struct roster *roster;
    struct prober_shared probers;
    unsigned every;
};

struct watch;

/* Takes the survey. `slot` is in BPF's alloc_targets, and is the watch's until it is freed. */
struct watch *watch_new(struct watch_context *context, struct process *process,
                        struct survey *survey, unsigned slot);

/* Waits for its probes to be detached. */
void watch_free(struct watch *watch);

/* Makes it last `duration_ns` more at least. `done` may be NULL, and is called once probes are
 * attached or have failed. It refuses if it has another source, or is ending. */
int watch_extend(struct watch *watch, const struct alloc_source *source, uint64_t duration_ns,
                 collector_armed_fn *done, void *data, struct error *error);

void watch_stop(struct watch *watch);

/* Call it after each drain. Returns false once the watch is over. */
bool watch_advance(struct watch *watch, uint64_t now_ns);

/* Notes a sample that is being stored. */
void watch_note_sample(struct watch *watch, const struct store_sample *sample, uint32_t window);

struct process *watch_process(const struct watch *watch);
json_t *watch_describe(const struct watch *watch);
