/* Reshapes a profile as a selection asks: keeps or drops stacks, hides categories, and merges
 * frames that the user cannot tell apart. Only `match`, `drop` and `function` change the total. */
#pragma once

#include "profile/profile.h"
#include "profile/selection.h"

/* Detail that a format needs, whatever the selection says. */
enum filter_keep {
    KEEP_SOURCE = 1 << 0, /* files, modules and lines */
    KEEP_TIERS = 1 << 1,
    KEEP_HIDDEN = 1 << 2,    /* the viewer hides categories by itself */
    KEEP_FRACTIONS = 1 << 3, /* else a store's weights become whole numbers with the same total */
    KEEP_LABELS = 1 << 4,    /* implies KEEP_FRACTIONS */
    KEEP_FUNCTIONS = 1 << 5, /* two functions of one name stay apart: see function_id.h */
    KEEP_ROWS = 1 << 6,      /* that, and a function is one frame, whether inlined or called */
};

#define FRAME_NAME_NO_FRAMES "[no frames]"

/* Returns a new profile. Unless `keep` says otherwise, no two of its frames have the same text. The
 * weight of empty stacks moves to a FRAME_NAME_NO_FRAMES marker, and samples are in time order.
 * Returns NULL if a regular expression needs too much work. */
struct profile *profile_filter(const struct profile *profile, const struct selection *selection,
                               unsigned keep, struct error *error);

/* The bits of `exclude` that would hide the frame. */
unsigned frame_hiding_bits(const struct frame *frame);

/* What `match` and `drop` say of one frame, in the low byte, or a negative errno. */
int filter_match_frame(const struct selection *selection, const struct frame *original,
                       struct error *error);

/* Whether a stack is kept, given the union of its frames' match bits. */
bool filter_selects(const struct selection *selection, unsigned match_bits);

/* Whether the selection's `function` or `function_id` names this frame, which has not been filtered
 * yet. */
bool filter_is_function(const struct selection *selection, const struct frame *original);

/* Fails with -E2BIG for an imported profile whose stacks, each spelled out, would dwarf its tree.
 */
int filter_check_paths(const struct profile *profile, struct error *error);
