/* Labels: the keys and values that a sample carries beside its stack, such as a request's route.
 * Both are users' text. A set is immutable, and NULL is the empty set. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes the place of a value past a limit: see label_limiter.h. */
#define LABEL_OTHER "[other]"

struct label {
    const char *key;
    const char *value; /* a number is in decimal */
    const char *unit;  /* NULL for text; a number's unit, which may be empty */
};

struct label_set {
    uint64_t identity; /* a hash of the labels; never 0 */
    uint32_t count;
    struct label labels[]; /* sorted by key, then value; a key may repeat, as in pprof */
};

/* Returns a copy in valid UTF-8, in one allocation for g_free(), or NULL if `count` is 0. */
struct label_set *label_set_new(const struct label *labels, size_t count);

/* Whether the set passes `label=`, whose values are `KEY=VALUE`. Those with the same key are
 * alternatives, and different keys must all hold. An empty VALUE asks for a set without the key. */
bool label_set_matches(const struct label_set *set, const GPtrArray *conditions);

/* The same for labels that are not in a set yet. */
bool labels_match(const struct label *labels, size_t count, const GPtrArray *conditions);

/* The name of the set's group under `group=label:KEY`: its values for the key, joined by commas,
 * or `[no KEY]`. For g_free(). */
char *label_set_group_name(const struct label_set *set, const char *key);

/* Whether the key has a new value for each request. The store drops such a label when it rolls
 * buckets up, since it would keep all rows from merging. */
bool label_key_is_per_request(const char *key);
