/* Watches the memory of every process in scope, and takes the requests that are about it. Call it
 * only from the collector's thread. */
#pragma once

#include "collect/alloc/allocs.h"

struct memory_watcher;

/* It becomes the observer of `allocs`. Without `options->bpf`, as in a replay, it does nothing. */
struct memory_watcher *memory_watcher_new(const struct allocs_options *options,
                                          struct allocs *allocs);
/* Free `allocs` first. */
void memory_watcher_free(struct memory_watcher *watcher);

/* Call it for each sample of `faults`. `page` is as in its record. */
void memory_watcher_note_fault(struct memory_watcher *watcher, struct process *process,
                               const struct store_sample *sample, uint64_t page);

/* Call the first after each drain, and the second before a bucket is sealed. */
void memory_watcher_advance(struct memory_watcher *watcher);
void memory_watcher_end_bucket(struct memory_watcher *watcher);

/* Stores the last readings of a run, and forgets every process. Stop `allocs` first. */
void memory_watcher_stop(struct memory_watcher *watcher);

/* As allocs_arm(), to which it passes what it does not answer itself: a Go program needs no probes,
 * and source=live means histograms in a JVM. */
int memory_watcher_arm(struct memory_watcher *watcher, struct process *process,
                       const struct alloc_request *request, collector_armed_fn *done, void *data,
                       struct error *error);

/* Whether a request is under way, which needs several drains a second. */
bool memory_watcher_is_busy(const struct memory_watcher *watcher);

/* Adds an object to `sessions` for each process whose histograms are under way, and returns a new
 * object with the sizes of the tables. */
json_t *memory_watcher_describe(const struct memory_watcher *watcher, json_t *sessions);
