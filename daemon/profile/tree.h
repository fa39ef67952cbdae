/* A profile's stacks in the order in which a tree is written or drawn: each before its callees,
 * and siblings by text. Walking this order replaces recursion. */
#pragma once

#include "profile/profile.h"

struct tree {
    uint32_t *order; /* stack ids, from STACK_ROOT on; weightless stacks are left out */
    uint32_t length;
    struct measure *totals; /* by stack id */
    char **texts;           /* by frame id */
};

/* `text_parts` are of enum frame_text_parts. */
struct tree *tree_new(const struct profile *profile, unsigned text_parts);
void tree_free(struct tree *tree);
typedef struct tree Tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)
