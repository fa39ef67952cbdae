/* One process's latest allocation samples. Bytes that were allocated between windows are known only
 * as a sum, and are shared out among these stacks in their proportions. */
#pragma once

#include "store/writer.h"

struct mix;

struct mix *mix_new(void);
void mix_free(struct mix *mix);

/* Copies the sample, which a window of that number took. */
void mix_add(struct mix *mix, const struct store_sample *sample, uint32_t window);

/* Stores `pattern`, whose amount is to be shared out, as several samples with their own stacks and
 * counts. With a `tid` in it only that thread's stacks are used. Returns false, and stores nothing,
 * if there are none. */
bool mix_share_out(const struct mix *mix, const struct store_sample *pattern,
                   struct store_writer *writer);

/* `count` rounded up or down at random, so that sums of many have no bias. */
uint64_t mix_round(double count);
