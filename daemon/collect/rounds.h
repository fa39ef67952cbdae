/* Makes the store whole up to an instant, for a flush or to seal a bucket. A round takes a census,
 * waits for the stacks of blocked threads and for every name from before that, and then writes. It
 * never holds up draining, and it has a deadline.
 *
 * A bucket is sealed half a bucket after its end. By then most waits that crossed the edge are
 * over, and only the rest need their stacks swept. */
#pragma once

#include "collect/intake.h"

struct rounds;

struct rounds *rounds_new(struct intake *intake, const struct journal *journal);
/* Call rounds_abandon() first. */
void rounds_free(struct rounds *rounds);

/* Begins a run: every thread in scope is counted from here, and blocked ones are swept. */
void rounds_begin_run(struct rounds *rounds, uint64_t now_ns);

/* Decides anew which threads are in scope, and sweeps the blocked ones that are new to it. */
void rounds_rescope(struct rounds *rounds, uint64_t now_ns);

void rounds_request_flush(struct rounds *rounds, collector_flushed_fn *done, void *context);

/* Call it after each drain. Returns the time by which it wants to be called again. */
uint64_t rounds_advance(struct rounds *rounds, uint64_t now_ns);

/* Answers all who wait for a flush with `result`, at the end of a run. */
void rounds_abandon(struct rounds *rounds, int result);
