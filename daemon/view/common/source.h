/* What answers are read from: a store, or stacks that daemons have pushed elsewhere. */
#pragma once

#include "store/read/reader.h"

/* Stacks that lie elsewhere than in a store, and without the rest of what a store has. */
struct remote_stacks {
    const char *name;
    void *context;
    /* For how long collection ran in the range, summed over hosts. */
    int (*read_covered)(void *context, const struct selection *selection, int64_t *covered_ns,
                        struct error *error);
    /* Fills an empty profile. */
    int (*read_profile)(void *context, const struct selection *selection, struct profile *profile,
                        struct error *error);
};

/* Exactly one is set. */
struct answer_source {
    struct store_reader *reader;
    const struct remote_stacks *remote;
};
