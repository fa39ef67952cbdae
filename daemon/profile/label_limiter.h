/* Bounds the labels that a store or an import takes in. Programs choose their own labels, and one
 * that puts a counter in a value would otherwise give each sample a row of its own.
 *
 * The first to come are kept. Past a limit a value becomes LABEL_OTHER, a key becomes the label
 * `[other]=[other]`, and a long text is cut. No weight is lost. */
#pragma once

#include "profile/label_set.h"

struct label_limits {
    unsigned keys;
    unsigned values_per_key;
    unsigned sets; /* past this, all values of a new combination become LABEL_OTHER */
    unsigned text_bytes;
};

struct label_limiter;

struct label_limiter *label_limiter_new(struct label_limits limits);
void label_limiter_free(struct label_limiter *limiter);
typedef struct label_limiter LabelLimiter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LabelLimiter, label_limiter_free)

/* As label_set_new(), within the limits. Sets `*capped` if it had to change a label. */
struct label_set *label_limiter_apply(struct label_limiter *limiter, const struct label *labels,
                                      size_t count, bool *capped);
