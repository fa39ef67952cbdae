/* Looks into the processes that are being sampled, for their parked tasks and their labels. Every
 * function but the first takes NULL, and then does nothing. One thread only. */
#pragma once

#include "collect/common/options.h"
#include "collect/threads/thread_table.h"

struct inspector;

/* All are borrowed, and must outlive the inspector. */
struct inspector_options {
    const struct collector_options *collector; /* needed only by inspector_new() */
    sd_event *event;
    struct store_writer *writer;
    const struct timebase *timebase;
    struct resolver *resolver;
    struct process_registry *registry;
    struct thread_table *threads;
    const struct bpf_map *label_sources;
};

/* Returns NULL if both tasks and labels are disabled. */
struct inspector *inspector_new(const struct inspector_options *options);
void inspector_free(struct inspector *inspector);

/* Call it with each sample of a thread. Returns the sample's labels until the next call, or NULL.
 */
const struct label_set *inspector_notice(struct inspector *inspector,
                                         const struct resolved_stack *stack);

/* For a RECORD_TASK. */
void inspector_store_task(struct inspector *inspector, const struct resolved_stack *stack);

/* Inspects the processes that are due. Call it after each drain. */
void inspector_advance(struct inspector *inspector);

/* Brings the time of parked tasks up to `time_ns`. Call it before a flush. */
void inspector_flush(struct inspector *inspector, uint64_t time_ns);

/* Forgets every process, at the end of a run. */
void inspector_stop(struct inspector *inspector);

json_t *inspector_describe(const struct inspector *inspector);
