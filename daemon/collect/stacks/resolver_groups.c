/* Puts groups of interpreter frames in the order of their places on the C stack. An interpreter
 * walk that follows several chains emits them one after another, but they may call each other. */
#include "collect/stacks/resolver_job.h"

struct placed_group {
    uint64_t key; /* the runtime, then the place */
    guint start;
    guint count;
};

static int compare_groups(const void *left, const void *right)
{
    const struct placed_group *first = left;
    const struct placed_group *second = right;

    return (first->key > second->key) - (first->key < second->key);
}

void job_order_groups(GArray *items)
{
    const struct job_item *all = (const struct job_item *)(void *)items->data;
    g_autoptr(GArray) groups = NULL;
    guint start = 0;

    for (guint i = 0; !groups && i < items->len; i++) {
        if (all[i].ends_group && all[i].address)
            groups = g_array_new(FALSE, FALSE, sizeof(struct placed_group));
    }
    if (!groups)
        return;
    for (guint i = 0; i < items->len; i++) {
        uint64_t key = (uint64_t)all[i].runtime << 56 | all[i].address;

        if (!all[i].ends_group)
            continue;
        g_array_append_val(groups, ((struct placed_group){key, start, i + 1 - start}));
        start = i + 1;
    }
    g_array_sort(groups, compare_groups); /* it is stable */

    g_autofree struct job_item *before = g_memdup2(all, start * sizeof(*all));

    for (guint i = 0, at = 0; i < groups->len; i++) {
        const struct placed_group *group = &g_array_index(groups, struct placed_group, i);

        for (guint j = 0; j < group->count; j++)
            g_array_index(items, struct job_item, at++) = before[group->start + j];
    }
}
