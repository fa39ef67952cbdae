/* The table of a diff: the functions that explain its changes, each once. */
#pragma once

#include "profile/blame.h"
#include "profile/functions.h"

struct function_change {
    struct function_row function;
    struct measure cost; /* of the stacks that it is blamed for; no other row has them */
    double change;       /* of that, against the scaled baseline */
    double excess;       /* the same beyond what the load explains */
    double sigmas;       /* the change, in standard deviations of sampling noise */
    uint32_t through;    /* the frame of the callee that has most of it, or BLAME_NOBODY */
    bool with_load;      /* it only moved with most others */
};

struct changes {
    /* struct function_change: what grew, then what shrank. In each, the largest is first, and what
     * only moved with the load is last. What sampling noise explains is left out. */
    GArray *rows;
    uint32_t function_count;
    struct diff_noise noise;
    struct blame blame;
};

/* The profile is filtered with KEEP_ROWS, and outlives the result. */
struct changes profile_changes(const struct profile *profile);

void changes_clear(struct changes *changes);
typedef struct changes Changes;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Changes, changes_clear)

static inline const struct function_change *changes_row(const struct changes *changes, guint index)
{
    return &g_array_index(changes->rows, struct function_change, index);
}
