/* What the collector needs of a host, as a table of probes. `doctor` prints every row; a failed
 * start reports the first required row that fails, in place of a verifier dump. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct feature {
    const char *name;
    /* A host without a required feature cannot be profiled at all. */
    bool required;
    /* Asks the kernel, and leaves nothing loaded or attached. */
    bool (*present)(void);
    /* What is wrong when it is absent, and what mends it. */
    const char *problem;
    const char *remedy;
    /* NULL, or returns the rest of `problem`, for g_free(). */
    char *(*detail)(void);
};

/* In the order to check them: a later row may fail only because an earlier one does. */
extern const struct feature features[];
extern const size_t feature_count;

/* Fails with the problem and remedy if the feature is absent. */
int feature_check(const struct feature *feature, struct error *error);

/* Fails with the problem and remedy of the first required feature that is absent. */
int features_check(struct error *error);
