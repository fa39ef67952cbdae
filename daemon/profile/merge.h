/* Joins profiles: as a sum, as a diff, or end to end in time. Frames are matched by all their
 * fields here, and by function once profile_filter() has run. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum merge_mode {
    MERGE_SUM,
    MERGE_RERUN,     /* a sum, in which `source` is aligned with `target`: see align.h */
    MERGE_BASELINE,  /* `source`, aligned too, becomes the baseline, and `target` a diff */
    MERGE_NEXT_PART, /* `source` becomes the next slice of an animation */
};

/* Adds `source` to `target`, in the target's unit. Fails if one unit cannot be turned into the
 * other. */
int profile_merge(struct profile *target, const struct profile *source, enum merge_mode mode,
                  struct error *error);
