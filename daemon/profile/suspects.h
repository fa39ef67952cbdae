/* The function that each stack of a diff counts for, before blame.c looks at its callers. */
#pragma once

#include "profile/noise.h"

/* The stacks of waits, faults and allocations end where they were taken, as in `__schedule`, which
 * explains no change. */
bool suspects_end_in_probes(const struct profile *profile);

/* Returns a frame id for each stack, by id, for g_free(). It is the innermost own frame, or else
 * the innermost frame, which for a probe's stack is outside the kernel. A function that was split
 * off from its caller, or merged into it, counts as that caller. */
uint32_t *suspects_new(const struct profile *profile, const struct diff_noise *noise);

/* Makes a suspect of each library function that changed under many callers alike. */
void suspects_add_libraries(const struct profile *profile, const struct diff_noise *noise,
                            uint32_t *suspects);

/* The factor by which most suspects changed together, or 1 if there is none. */
double suspects_common_factor(const struct profile *profile, const struct diff_noise *noise,
                              const uint32_t *suspects);
