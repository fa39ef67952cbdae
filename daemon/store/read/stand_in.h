/* Lets something else, such as a fleet, stand in for a store beneath a reader. It gives the rows of
 * a series, and puts the names, processes and frames that they refer to into the reader's caches.
 * The reader's own database is empty, so whatever is not asked for here has no rows. */
#pragma once

#include "store/read/reader_state.h"

/* A failure is left in the reader's connection. */
struct stand_in {
    /* Visits rows that are cut to the query's range, and of its processes alone. */
    void (*scan)(struct stand_in *self, const struct store_query *query, const struct scan *scan);
    struct stack_node (*stack)(struct stand_in *self, uint64_t id);
    /* All but the losses, which are a series. */
    void (*read_coverage)(struct stand_in *self, const struct store_query *query,
                          struct store_coverage *coverage);
    void (*read_info)(struct stand_in *self, struct store_info *info);
    void (*free)(struct stand_in *self);
};

/* The reader owns `stand_in`. */
struct store_reader *reader_new_over(struct stand_in *stand_in);
