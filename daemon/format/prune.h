/* Chooses the nodes of a large tree that are worth sending to a viewer. */
#pragma once

#include "profile/selection.h"
#include "profile/tree.h"

/* Returns an id for each stack, for g_free(). It is a hash of the path, so it names the same node
 * in every answer. */
uint32_t *prune_node_ids(const struct profile *profile, const struct tree *tree);

/* Leaves the `max_nodes` widest nodes in the tree's order, as they are drawn when zoomed to the
 * selection's `zoom`. Totals stay, so a viewer sees where detail is missing. Returns how many
 * nodes went. */
uint32_t prune_tree(const struct profile *profile, struct tree *tree, const uint32_t *node_ids,
                    const struct selection *selection);
