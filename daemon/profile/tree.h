/* A profile's stacks in the order in which a tree is written or drawn: each before its callees,
 * and siblings by label. Walking this order replaces recursion. */
#pragma once

#include "profile/profile.h"

struct tree {
    uint32_t *order; /* stack ids, from STACK_ROOT on; weightless stacks are left out */
    uint32_t length;
    struct measure *totals; /* by stack id */
    char **labels;          /* by frame id */
};

/* `label_parts` are of enum label_parts. */
struct tree *tree_new(const struct profile *profile, unsigned label_parts);
void tree_free(struct tree *tree);
typedef struct tree Tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)
