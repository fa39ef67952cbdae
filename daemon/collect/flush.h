/* Makes the store whole up to an instant, for a flush or to seal a bucket. A round takes a census,
 * waits for the stacks of blocked threads and for every name from before that, and then writes. It
 * never holds up draining, and it has a deadline.
 *
 * A bucket is sealed half a bucket after its end. By then most waits that crossed the edge are
 * over, and only the rest need their stacks swept. */
#pragma once

#include "collect/collector.h"
#include "collect/ingest.h"

struct flusher;

struct flusher *flusher_new(struct ingest *ingest, const struct timebase *timebase);
/* Call flusher_abandon() first. */
void flusher_free(struct flusher *flusher);

/* Begins a run: every thread in scope is counted from here, and blocked ones are swept. */
void flusher_begin_run(struct flusher *flusher, uint64_t now_ns);

/* Decides anew which threads are in scope, and sweeps the blocked ones that are new to it. */
void flusher_rescope(struct flusher *flusher, uint64_t now_ns);

void flusher_request(struct flusher *flusher, collector_flushed_fn *done, void *context);

/* Call it after each drain. Returns the time by which it wants to be called again. */
uint64_t flusher_advance(struct flusher *flusher, uint64_t now_ns);

/* Answers all who wait for a flush with `result`, at the end of a run. */
void flusher_abandon(struct flusher *flusher, int result);
