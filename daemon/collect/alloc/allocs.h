/* Decides which processes have their allocations probed, on request or automatically, and stores
 * the samples. Call it only from the collector's thread. */
#pragma once

#include "collect/alloc/probe_session.h"
#include "collect/alloc/request.h"
#include "collect/common/options.h"
#include "collect/common/process_registry.h"
#include "collect/stacks/resolver.h"

struct allocs;
struct collector_bpf;

/* All are borrowed, and must outlive the result. */
struct allocs_options {
    const struct collector_options *collector; /* needed only during the call */
    struct collector_bpf *bpf;
    struct store_writer *writer;
    const struct timebase *timebase;
    struct process_table *processes;
    struct resolver *resolver;
    struct process_registry *registry;
    struct symbolizer *symbolizer;
};

int allocs_new(const struct allocs_options *options, struct allocs **out, struct error *error);
void allocs_free(struct allocs *allocs);

void allocs_observe(struct allocs *allocs, struct alloc_observer observer);

/* Probes a private copy of the preload library, in every process that will load it. Call it once
 * the programs are loaded. */
int allocs_probe_preload(struct allocs *allocs, const char *path, struct error *error);

/* Looks for the probes of ALLOC_SOURCE_BLOCKS in a process, and keeps them attached if it has them.
 * Returns false if it is to be asked again later. */
bool allocs_seek_blocks(struct allocs *allocs, struct process *process);

/* Detaches every probe, and waits for that. Processes that are probed automatically are found again
 * at their next sample. */
void allocs_stop(struct allocs *allocs);

/* Call it after each drain. */
void allocs_advance(struct allocs *allocs, uint64_t now_ns);

/* Whether a session needs several drains a second. */
bool allocs_are_probing(const struct allocs *allocs);

/* Returns the process's runtime if that has `allocations`, and sets `*state`; else NULL. */
const struct runtime *allocs_runtime_of(const struct allocs *allocs, struct process *process,
                                        const void **state);

/* Call it for each sample of any kind, to find the processes that are probed automatically. */
void allocs_notice(struct allocs *allocs, struct process *process);

/* If this returns 0, `done` is called later, unless it is NULL. */
int allocs_arm(struct allocs *allocs, struct process *process, const struct alloc_request *request,
               collector_armed_fn *done, void *data, struct error *error);

/* Stores a RECORD_ALLOC, whose `sample` has its thread, stack and time. */
void allocs_store(struct allocs *allocs, const struct resolved_stack *resolved,
                  struct store_sample sample);

/* A new array, with an object for each probe session. */
json_t *allocs_describe(const struct allocs *allocs);
