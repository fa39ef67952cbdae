/* Limits how fast new stacks may fill the store, so that a flood of them cannot push history out.
 *
 * New stacks have a budget of bytes. When it runs low, only a random part of them is stored, whole,
 * and each of the others takes the stack of the last one that was chosen in its group. So totals,
 * times and threads stay exact, and each function's share stays unbiased. Stacks that the store
 * knows already are never affected. */
#pragma once

#include "store/write/dictionary.h"

struct thinning {
    struct dictionary *dictionary;
    GHashTable *groups;
    GRand *random;
    double burst_bytes;  /* the most that the budget saves up */
    double earned_bytes; /* compare with the dictionary's `added_bytes` */
    int64_t earned_ns;   /* when it was last refilled */
    int64_t last_thinned_ns;
    uint64_t thinned; /* stacks that were replaced */
};

void thinning_init(struct thinning *thinning, struct dictionary *dictionary);
void thinning_clear(struct thinning *thinning);

/* Refills the budget. Call it before the first stack, and then about once a second. `spare_bytes`
 * is room that no history needs. */
void thinning_refill(struct thinning *thinning, const struct store_file *file, uint64_t spare_bytes,
                     int64_t now_ns);

struct thinning_request {
    const struct store_stack *stack;
    uint64_t group;  /* a hash of all that must stay exact, such as process, thread name and kind */
    uint64_t amount; /* heavy samples are the likelier to keep their own stacks */
    int64_t time_ns;
    uint64_t count;
    struct row *row; /* NULL, or a sample whose steps are set if it is thinned */
};

/* Returns the ID of the stack, or sets `*is_thinned` and returns that of another. */
uint64_t thinning_stack(struct thinning *thinning, const struct thinning_request *request,
                        bool *is_thinned);

/* Marks the stacks that groups may lend, for garbage collection. */
void thinning_mark(const struct thinning *thinning, struct gc_bitmap *bitmap);

/* Forgets those stacks, when the dictionary's IDs are no longer valid. */
void thinning_forget(struct thinning *thinning);
