/* Turns a query's samples into a profile's tree, and resamples them until that fits the budget. */
#pragma once

#include "store/read/reader_state.h"
#include "store/read/sample_set.h"

struct profile_build {
    struct store_reader *reader;
    const struct store_query *query;
    struct sample_set samples;
    struct profile
        *roots; /* an entry's `root` is a stack of this: a process, and perhaps a thread */
};

/* Leaves about `target` entries. Those that the selection will not show go first, so that a narrow
 * selection stays exact however much else there is. */
void profile_build_shrink(struct profile_build *build, size_t target);

/* Fills a profile that is empty but for its `info`. A failure sticks to the reader. */
void profile_build_finish(struct profile_build *build, struct profile *profile);
