/* Self and total weight by function. Filter the profile first, so that a frame is a function. */
#pragma once

#include "profile/profile.h"

struct function_row {
    uint32_t frame;
    struct measure self;
    struct measure total; /* a recursive function counts once in each stack */
};

/* Returns an array of struct function_row, by falling self weight, without the process and
 * thread roots. */
GArray *profile_functions(const struct profile *profile);

/* What a diff's baseline weights are multiplied by, so that both sides cover equal time. Without
 * durations, both sides get equal totals. */
double profile_base_scale(const struct profile *profile);

struct function_change {
    struct function_row function;
    double change; /* self weight less the scaled baseline's */
    double sigmas; /* the change, in standard deviations of sampling noise */
};

/* Returns a diff's struct function_change rows, largest first, without those that sampling noise
 * explains. */
GArray *profile_changes(const struct profile *profile);
