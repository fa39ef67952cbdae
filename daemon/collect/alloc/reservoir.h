/* One process's latest allocation samples. Bytes that were allocated between windows are known only
 * as a sum, and are shared out among these stacks in their proportions. */
#pragma once

#include "store/writer.h"

struct reservoir;

/* It keeps up to twice `generation_samples`. */
struct reservoir *reservoir_new(size_t generation_samples);
void reservoir_free(struct reservoir *reservoir);

/* Copies the sample, which a window of that number took. */
void reservoir_add(struct reservoir *reservoir, const struct store_sample *sample, uint32_t window);

/* Stores `pattern`, whose amount is to be shared out, as several samples with their own stacks and
 * counts. With a `tid` in it only that thread's stacks are used or, if it has none, those of its
 * pool. Returns false, and stores nothing,
 * if there are none. */
bool reservoir_share_out(const struct reservoir *reservoir, const struct store_sample *pattern,
                         struct store_writer *writer);

/* `count` rounded up or down at random, so that sums of many have no bias. */
uint64_t reservoir_round(double count);
