/* Self, total and own weight by function. */
#include "profile/functions.h"

#include "profile/frame_text.h"
#include "profile/own_code.h"
#include "profile/tree.h"

static int compare_falling(double a, double b)
{
    return (a < b) - (a > b);
}

static int compare_rows(gconstpointer left, gconstpointer right, gpointer context)
{
    const struct function_row *a = left;
    const struct function_row *b = right;
    enum row_order order = GPOINTER_TO_UINT(context);

    return (order == ORDER_OWN ? compare_falling(a->own.weight, b->own.weight) : 0)
               ?: (order == ORDER_TOTAL ? compare_falling(a->total.weight, b->total.weight) : 0)
               ?: compare_falling(a->self.weight, b->self.weight)
               ?: compare_falling(a->total.weight, b->total.weight);
}

void functions_sort(GArray *rows, enum row_order order)
{
    g_array_sort_with_data(rows, compare_rows, GUINT_TO_POINTER(order));
}

enum row_order functions_text_order(const struct profile *profile,
                                    const struct selection *selection)
{
    bool by_own = profile->info.kind != KIND_CPU && profile->info.kind != KIND_COUNT;

    return selection->sort ?: by_own ? ORDER_OWN : ORDER_SELF;
}

bool *profile_outermost_calls(const struct profile *profile)
{
    g_autoptr(Tree) tree = tree_new(profile, 0);
    g_autofree uint32_t *open_calls = g_new0(uint32_t, profile->frames->len + 1);
    bool *is_outermost = g_new0(bool, profile->stacks->len);
    uint32_t current = STACK_ROOT;

    for (uint32_t i = 1; i < tree->length; i++) {
        const struct stack *stack = profile_stack(profile, tree->order[i]);
        for (; current != stack->parent; current = profile_stack(profile, current)->parent)
            open_calls[profile_stack(profile, current)->frame]--;
        current = tree->order[i];
        is_outermost[current] = open_calls[stack->frame]++ == 0;
    }
    return is_outermost;
}

GArray *profile_functions(const struct profile *profile)
{
    g_autofree bool *is_outermost = profile_outermost_calls(profile);
    g_autofree struct measure *totals = profile_totals(profile);
    g_autofree uint32_t *owners = profile_owners(profile);
    GArray *result = g_array_new(false, true, sizeof(struct function_row));
    struct function_row *rows =
        (struct function_row *)g_array_set_size(result, profile->frames->len)->data;
    guint count = 0;

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        measure_add(&rows[stack->frame].self, stack->self);
        if (is_outermost[id])
            measure_add(&rows[stack->frame].total, totals[id]);
        if (owners[id] != STACK_ROOT)
            measure_add(&rows[profile_stack(profile, owners[id])->frame].own, stack->self);
    }
    for (uint32_t id = 0; id < profile->frames->len; id++) {
        rows[id].frame = id;
        if (!frame_is_group(profile_frame(profile, id)) &&
            (rows[id].total.weight > 0 || rows[id].total.base > 0))
            rows[count++] = rows[id];
    }
    functions_sort(g_array_set_size(result, count), ORDER_SELF);
    return result;
}
