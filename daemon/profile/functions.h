/* Weight by function. Filter the profile with KEEP_ROWS first, so that a frame is a function. */
#pragma once

#include "profile/profile.h"
#include "profile/selection.h"

struct function_row {
    uint32_t frame;
    struct measure self;
    struct measure total; /* a recursive function counts once in each stack */
    struct measure own;   /* of the stacks whose innermost own frame it is: see own_code.h */
};

/* Returns an array of struct function_row, by falling self weight, without the process and
 * thread roots. */
GArray *profile_functions(const struct profile *profile);

void functions_sort(GArray *rows, enum row_order order);

/* The order of a table that people read. Waits, faults and allocations end in the same few frames
 * of the kernel or an allocator, so they go by `own`. */
enum row_order functions_text_order(const struct profile *profile,
                                    const struct selection *selection);

/* For each stack, by id, whether none of its callers is its own innermost frame. For g_free(). */
bool *profile_outermost_calls(const struct profile *profile);
