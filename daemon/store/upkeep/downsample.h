/* Keeps a minute or an hour to a number of rows by dropping samples, never frames.
 *
 * Heavy rows stay exactly as they are. The light rows of each stratum, which is the rows that
 * differ only in their stacks, are laid end to end and cut into equal steps. One point is drawn in
 * each step, and the row under it gets the whole step's weight. Counts and amounts are drawn apart,
 * with the same random numbers. So each stratum's totals are exact, and the expected weight of any
 * set of stacks is its true weight. A drawn sample records its step, which bounds the error.
 *
 * Half of the rows are shared equally among processes, so that a quiet one keeps all of its own.
 * The rest go by weight, which makes the error of the host's profile smallest. */
#pragma once

#include "store/series/series.h"

struct downsample;

/* Returns NULL if the aggregate is small enough as it is. Else the aggregate must outlive the
 * result. The series' first two values must be a count and an amount. */
struct downsample *downsample_new(GHashTable *aggregate, const struct series *series,
                                  size_t max_rows, uint64_t seed);
void downsample_free(struct downsample *downsample);

/* Does a few milliseconds of work. Returns NULL until it is done, and then a new aggregate. */
GHashTable *downsample_step(struct downsample *downsample);
