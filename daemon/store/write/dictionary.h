/* Gives names, frames and stacks their IDs. A known stack costs one look-up in memory, however
 * deep it is. New entries go to the write queue, and stay cached until they are written. */
#pragma once

#include "store/series/gc_bitmap.h"
#include "store/write/record.h"
#include "store/write/write_queue.h"

/* About what an entry takes in the store, with its index and without its text. */
enum {
    STACK_BYTES = 32, /* a chain of one node */
    FRAME_BYTES = 64,
};

struct dictionary {
    struct sql *sql;
    GPtrArray *write_queue;
    GHashTable *caches[TABLE_COUNT]; /* hash to ID; none for processes */
    uint64_t last_ids[TABLE_COUNT];
    uint64_t last_uncached_stack; /* all the nodes above this ID are in the cache */
    uint64_t last_written_stack;  /* when the write queue was last known to be empty */
    uint64_t added_bytes;         /* of new stacks and frames */
    GArray *prefixes;             /* scratch: the hash of each prefix of a stack */
    struct gc_bitmap *bitmap;     /* during garbage collection: marks every ID that is handed out */
};

void dictionary_init(struct dictionary *dictionary, struct sql *sql, GPtrArray *write_queue);
void dictionary_clear(struct dictionary *dictionary);

/* Empties the caches that are past their bound, or all. The write queue must be empty. */
void dictionary_trim(struct dictionary *dictionary, bool all);

/* These return 0 for an empty name or stack. While the write queue is full, a new name is 0 too.
 * New stacks are limited by thinning.h. */
uint64_t dictionary_name(struct dictionary *dictionary, const char *text);
uint64_t dictionary_stack(struct dictionary *dictionary, const struct store_stack *stack);

/* Returns 0 for a stack that has no ID yet, and adds nothing. */
uint64_t dictionary_known_stack(struct dictionary *dictionary, const struct store_stack *stack);

/* The stack whose only frame is a FRAME_MARKER. */
uint64_t dictionary_marker(struct dictionary *dictionary, const char *name);

/* A frame's ID. The second returns 0 in place of adding one. */
uint64_t dictionary_frame(struct dictionary *dictionary, const struct frame *frame);
uint64_t dictionary_known_frame(struct dictionary *dictionary, const struct frame *frame);
