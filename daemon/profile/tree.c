/* Sorts a profile's stacks into depth-first order. */
#include "profile/tree.h"

#include "profile/frame_text.h"

#include <string.h>

#define END STACK_ROOT /* of a list of stacks, in which the root never is */

static int compare_texts(gconstpointer left, gconstpointer right, gpointer context)
{
    char **texts = context;

    return strcmp(texts[*(const uint32_t *)left], texts[*(const uint32_t *)right]);
}

/* Links the children of every stack in the order of their texts. Sorting the frames alone is
 * enough: stacks are then visited frame by frame, last text first, and put at the front. */
static void link_children(const struct profile *profile, const struct tree *tree,
                          uint32_t *first_child, uint32_t *next)
{
    uint32_t frame_count = profile->frames->len;
    g_autofree uint32_t *frames = g_new(uint32_t, frame_count + 1);
    g_autofree uint32_t *first_with_frame = g_new0(uint32_t, frame_count + 1);

    for (uint32_t id = 0; id < frame_count; id++)
        frames[id] = id;
    g_qsort_with_data(frames, (int)frame_count, sizeof(*frames), compare_texts, tree->texts);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        if (tree->totals[id].weight == 0 && tree->totals[id].base == 0)
            continue;
        next[id] = first_with_frame[profile_stack(profile, id)->frame];
        first_with_frame[profile_stack(profile, id)->frame] = id;
    }
    for (uint32_t rank = frame_count; rank-- > 0;) {
        for (uint32_t id = first_with_frame[frames[rank]]; id != END;) {
            uint32_t following = next[id];
            next[id] = first_child[profile_stack(profile, id)->parent];
            first_child[profile_stack(profile, id)->parent] = id;
            id = following;
        }
    }
}

struct tree *tree_new(const struct profile *profile, unsigned text_parts)
{
    struct tree *tree = g_new0(struct tree, 1);
    g_autofree uint32_t *first_child = g_new0(uint32_t, profile->stacks->len);
    g_autofree uint32_t *next = g_new0(uint32_t, profile->stacks->len);
    uint32_t id = STACK_ROOT;

    tree->order = g_new(uint32_t, profile->stacks->len);
    tree->totals = profile_totals(profile);
    tree->texts = g_new0(char *, profile->frames->len + 1);
    for (uint32_t frame = 0; frame < profile->frames->len; frame++)
        tree->texts[frame] = frame_text(profile_frame(profile, frame), text_parts);
    link_children(profile, tree, first_child, next);
    do {
        tree->order[tree->length++] = id;
        if (first_child[id] != END) {
            id = first_child[id];
            continue;
        }
        while (id != STACK_ROOT && next[id] == END)
            id = profile_stack(profile, id)->parent;
        id = next[id];
    } while (id != END);
    return tree;
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    g_free(tree->order);
    g_free(tree->totals);
    g_strfreev(tree->texts);
    g_free(tree);
}
