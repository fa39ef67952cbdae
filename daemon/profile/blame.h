/* Gives each stack of a diff to the one function that best explains how it changed. */
#pragma once

#include "profile/noise.h"

#define BLAME_NOBODY UINT32_MAX

struct blame {
    uint32_t *frames; /* by stack id; BLAME_NOBODY where nothing changed beyond noise */
    bool *stands_out; /* by frame id: it changed otherwise than by `load` */
    double load;      /* the factor by which most functions changed together; else 1 */
};

/* The profile is filtered with KEEP_ROWS. It takes at most a few hundred passes over the stacks. */
struct blame blame_find(const struct profile *profile);

void blame_clear(struct blame *blame);
typedef struct blame Blame;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Blame, blame_clear)
