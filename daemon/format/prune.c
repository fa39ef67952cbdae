/* Prunes a tree to its widest nodes. */
#include "format/prune.h"

#include "profile/noise.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* While zoomed, a node outside has to be this much wider than one inside to be sent. */
#define ZOOM_FAVOUR 8.0

uint32_t *prune_node_ids(const struct profile *profile, const struct tree *tree)
{
    uint32_t *ids = g_new0(uint32_t, profile->stacks->len);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        const char *text = tree->texts[stack->frame];
        ids[id] = XXH32(text, strlen(text),
                        ids[stack->parent] ^ (uint32_t)profile_function_id(profile, stack->frame));
    }
    return ids;
}

/* A node is never wider than its parent, so the widest nodes form a tree. */
static double *measure_widths(const struct profile *profile, const struct tree *tree,
                              const uint32_t *node_ids, const GArray *zoom)
{
    g_autoptr(GHashTable) zoomed = g_hash_table_new(NULL, NULL);
    g_autofree double *factors = g_new(double, profile->stacks->len);
    double *widths = g_new0(double, profile->stacks->len);
    double base_scale = profile_base_scale(profile);

    for (guint i = 0; i < zoom->len; i++)
        g_hash_table_add(zoomed, GUINT_TO_POINTER(g_array_index(zoom, uint32_t, i)));
    for (uint32_t id = 0; id < profile->stacks->len; id++) {
        double width = tree->totals[id].weight + tree->totals[id].base * base_scale;
        factors[id] = id == STACK_ROOT ? 1 : factors[profile_stack(profile, id)->parent];
        if (id != STACK_ROOT && width > 0 &&
            g_hash_table_contains(zoomed, GUINT_TO_POINTER(node_ids[id])))
            factors[id] = ZOOM_FAVOUR * widths[STACK_ROOT] / width;
        widths[id] = width * factors[id];
    }
    for (uint32_t id = profile->stacks->len - 1; id > STACK_ROOT; id--) {
        uint32_t parent = profile_stack(profile, id)->parent;
        widths[parent] = fmax(widths[parent], widths[id]);
    }
    return widths;
}

static int compare_widths(gconstpointer left, gconstpointer right, gpointer context)
{
    const double *widths = context;
    double a = widths[*(const uint32_t *)left];
    double b = widths[*(const uint32_t *)right];

    return (a < b) - (a > b);
}

uint32_t prune_tree(const struct profile *profile, struct tree *tree, const uint32_t *node_ids,
                    const struct selection *selection)
{
    uint32_t length = tree->length;

    if (selection->max_nodes == 0 || length - 1 <= selection->max_nodes)
        return 0;
    g_autofree double *widths = measure_widths(profile, tree, node_ids, selection->zoom);
    g_autofree uint32_t *widest = g_memdup2(tree->order, length * sizeof(*widest));
    g_autofree bool *is_kept = g_new0(bool, profile->stacks->len);

    /* The sort is stable, which keeps a parent before a child of the same width. */
    g_qsort_with_data(widest, (int)length, sizeof(*widest), compare_widths, widths);
    for (uint32_t i = 0; i <= selection->max_nodes; i++)
        is_kept[widest[i]] = true;
    tree->length = 0;
    for (uint32_t i = 0; i < length; i++)
        if (is_kept[tree->order[i]])
            tree->order[tree->length++] = tree->order[i];
    return length - tree->length;
}
