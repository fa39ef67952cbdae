/* Keeps a minute or an hour to a number of rows by folding rare stacks into their callers.
 *
 * The rows are shared out so that a quiet process keeps all of its own. In a process that has more
 * than its share, a row that is light in both count and amount moves towards the root, joining
 * others on the way, until it is heavy enough to stay, under a frame named STORE_RARE_NAME. Every
 * total by process, thread name, state and reason is kept exactly. */
#pragma once

#include "store/write/dictionary.h"

struct downsample;

/* Returns NULL if the tally is small enough as it is. Else the tally must outlive the fold. */
struct downsample *downsample_new(GHashTable *aggregate, const struct series *series,
                                  size_t max_rows);
void downsample_free(struct downsample *downsample);

/* Folds some more. Returns NULL until it is done, and then the folded tally, for the caller. */
GHashTable *downsample_step(struct downsample *downsample, struct dictionary *dictionary);
