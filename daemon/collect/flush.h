/* Brings the store up to date, on request or to seal a bucket. A flush polls the threads, waits for
 * the stacks of blocked threads and for the names of all earlier stacks, and then writes. It never
 * holds up draining, and it has a deadline.
 *
 * A bucket is sealed half a bucket after its end. By then most waits that crossed that end are
 * over, so few blocked threads need their stacks read. */
#pragma once

#include "collect/collector.h"
#include "collect/ingest.h"

struct flusher;

struct flusher *flusher_new(struct ingest *ingest, const struct timebase *timebase);
/* Call flusher_abandon() first. */
void flusher_free(struct flusher *flusher);

/* Begins a run: counts every thread in scope from here, and reads the stacks of blocked ones. */
void flusher_begin_run(struct flusher *flusher, uint64_t now_ns);

/* Decides anew which threads are in scope, and reads the stacks of new ones that are blocked. */
void flusher_rescope(struct flusher *flusher, uint64_t now_ns);

void flusher_request(struct flusher *flusher, collector_flushed_fn *done, void *context);

/* Call it after each drain. Returns the time by which it wants to be called again. */
uint64_t flusher_advance(struct flusher *flusher, uint64_t now_ns);

/* Answers all who wait for a flush with `result`, at the end of a run. */
void flusher_abandon(struct flusher *flusher, int result);
