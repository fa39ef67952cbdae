/* Splits the self weight of the leading functions by the roots of their stacks. */
#include "view/stacks/groups.h"

#include "format/change_table.h"
#include "profile/functions.h"

enum {
    SPLIT_FUNCTIONS = 100,
    GROUPS_EACH = 5
};

/* Returns a ranking of roots for each of the first rows. */
static GPtrArray *split_rows(const struct stacks *stacks, const GArray *rows, guint count)
{
    const struct profile *profile = stacks->profile;
    unsigned group = stacks->answer.selection->group;
    GPtrArray *splits = g_ptr_array_new_with_free_func((GDestroyNotify)ranking_free);
    if (group != GROUP_SERVICE && group != GROUP_HOST && group != GROUP_POD)
        return splits;

    g_autofree struct ranking **by_frame = g_new0(struct ranking *, profile->frames->len + 1);
    g_autofree uint32_t *roots = g_new0(uint32_t, profile->stacks->len);
    for (guint i = 0; i < MIN(count, SPLIT_FUNCTIONS); i++) {
        g_ptr_array_add(splits, ranking_new(sizeof(struct ranked), NULL));
        by_frame[g_array_index(rows, struct function_row, i).frame] = splits->pdata[i];
    }
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        roots[id] = stack->parent == STACK_ROOT ? id : roots[stack->parent];
        const struct frame *root = profile_leaf(profile, roots[id]);
        if (by_frame[stack->frame] && stack->self.weight > 0 && root->kind == FRAME_PROCESS)
            ((struct ranked *)ranking_row(by_frame[stack->frame],
                                          (struct row_key){.text = root->name}))
                ->weight += stack->self.weight;
    }
    return splits;
}

static json_t *describe_group(const void *row, const void *profile)
{
    const struct ranked *group = row;
    return json_pack("{ss so}", "name", group->key.text, "self",
                     weight_to_json(profile, group->weight));
}

void groups_add_json(const struct stacks *stacks, const GArray *rows, json_t *functions)
{
    g_autoptr(GPtrArray) splits = split_rows(stacks, rows, json_array_size(functions));
    for (guint i = 0; i < splits->len; i++)
        json_object_set_new(
            json_array_get(functions, i), "groups",
            ranking_to_json(splits->pdata[i], GROUPS_EACH, describe_group, stacks->profile));
}

GPtrArray *groups_describe(const struct stacks *stacks, const GArray *rows, guint count)
{
    g_autoptr(GPtrArray) splits = split_rows(stacks, rows, count);
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < splits->len; i++) {
        const GPtrArray *groups = ranking_sorted(splits->pdata[i]);
        double self = g_array_index(rows, struct function_row, i).self.weight;
        GString *text = g_string_new(NULL);
        for (guint each = 0; each < MIN(groups->len, GROUPS_EACH); each++) {
            const struct ranked *group = groups->pdata[each];
            g_string_append_printf(text, "%s%s %.0f%%", each ? ", " : "", group->key.text,
                                   100 * group->weight / self);
        }
        g_ptr_array_add(texts, g_string_free(text, false));
    }
    return texts;
}
