/* The kernel faults with which a profiler can take down the whole host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct hazard {
    const char *name;
    /* Returns 0 and why the running kernel is safe, or a negative errno and what to do. */
    int (*judge)(struct error *verdict);
};

extern const struct hazard hazards[];
extern const size_t hazard_count;

/* Call it before anything is attached. With `allow_unsafe`, a refusal becomes a warning. */
int hazards_guard(bool allow_unsafe, struct error *error);
