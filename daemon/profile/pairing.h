/* Pairs the items of a diff's two sides, one to one, in passes from the surest key to the weakest.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The first member of an item. */
struct pairable {
    struct pairable *partner; /* or NULL */
    bool is_base;
};

/* Returns 0 to leave the item out of this pass. */
typedef uint64_t pairing_key(const void *item, const void *context);

/* Of the items that have no partner yet, pairs those that are alone on their side with a key. */
void pair_unique(GPtrArray *items, pairing_key *key, const void *context);

static inline void pair(struct pairable *one, struct pairable *other)
{
    one->partner = other;
    other->partner = one;
}

/* For building keys. */
uint64_t key_of_text(uint64_t seed, const char *text);
uint64_t key_of_number(uint64_t seed, uint64_t number);
