/* Works out where a box of an animated flame graph lies in each slice of time. It holds one box at
 * a time, because a table of all boxes in all slices can be far larger than the profile. */
#pragma once

#include "profile/tree.h"

struct animation;

/* The profile and its tree must outlive the result. */
struct animation *animation_new(const struct profile *profile, const struct tree *tree,
                                uint32_t slices);
void animation_free(struct animation *animation);
typedef struct animation Animation;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Animation, animation_free)

/* The weight of the heaviest slice. */
double animation_peak(const struct animation *animation);

/* Fills `starts` and `weights`, which have one element for each slice. Ask for stacks in the tree's
 * order; any may be skipped. */
void animation_place(struct animation *animation, uint32_t stack, double *starts, double *weights);
