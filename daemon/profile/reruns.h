/* Joins repeated runs of the same work, before and after a change, into one unscaled diff. Each
 * side has the mean of its runs. The diff's timed samples keep each run's own weights, with a slot
 * in place of a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum {
    RERUNS_MAX = 200,  /* on each side */
    RERUN_SLICES = 10, /* equal parts of a run's time */
};

/* Start with it zeroed. Both arrays are by whether a run is of the baseline. */
struct reruns {
    struct profile *sums[2];
    unsigned counts[2];
};

/* Takes over `run`. If it has no times, all of it is in the first slice. */
int reruns_add(struct reruns *reruns, struct profile *run, bool is_base, struct error *error);

/* Call it once, with a run on each side. The diff stays with `reruns`. */
int reruns_join(struct reruns *reruns, struct profile **diff, struct error *error);

void reruns_clear(struct reruns *reruns);

static inline size_t rerun_slot(unsigned run, bool is_base, unsigned slice)
{
    return ((size_t)run * 2 + is_base) * RERUN_SLICES + slice;
}
