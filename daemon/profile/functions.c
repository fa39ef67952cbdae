/* Self and total weight by function, and the changes of a diff that are more than noise. */
#include "profile/functions.h"

#include "profile/frame_text.h"
#include "profile/tree.h"

#include <math.h>

/* Chance exceeds this for about one function in 2,000. */
#define SIGNIFICANT_SIGMAS 3.5
/* Resampling errs for thousands of functions in one diff, so it is held to about 5 sigmas. */
#define RESAMPLING_MARGIN 2

static int compare_falling(double a, double b)
{
    return (a < b) - (a > b);
}

static int compare_rows(gconstpointer left, gconstpointer right)
{
    const struct function_row *a = left;
    const struct function_row *b = right;

    return compare_falling(a->self.weight, b->self.weight)
               ?: compare_falling(a->total.weight, b->total.weight);
}

GArray *profile_functions(const struct profile *profile)
{
    g_autoptr(Tree) tree = tree_new(profile, 0);
    g_autofree struct function_row *rows = g_new0(struct function_row, profile->frames->len + 1);
    g_autofree uint32_t *open_calls = g_new0(uint32_t, profile->frames->len + 1);
    GArray *result = g_array_new(false, false, sizeof(struct function_row));
    uint32_t current = STACK_ROOT;

    for (uint32_t i = 1; i < tree->length; i++) {
        const struct stack *stack = profile_stack(profile, tree->order[i]);
        for (; current != stack->parent; current = profile_stack(profile, current)->parent)
            open_calls[profile_stack(profile, current)->frame]--;
        current = tree->order[i];
        measure_add(&rows[stack->frame].self, stack->self);
        if (open_calls[stack->frame]++ == 0)
            measure_add(&rows[stack->frame].total, tree->totals[current]);
    }
    for (uint32_t id = 0; id < profile->frames->len; id++) {
        rows[id].frame = id;
        if (!frame_is_group(profile_frame(profile, id)) &&
            (rows[id].total.weight > 0 || rows[id].total.base > 0))
            g_array_append_val(result, rows[id]);
    }
    g_array_sort(result, compare_rows);
    return result;
}

double profile_base_scale(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    struct measure total = profile_total(profile);

    if (kind_is_level(info->kind))
        return 1;
    if (info->base_duration_ns > 0 && info->to_ns > info->from_ns)
        return (double)(info->to_ns - info->from_ns) / (double)info->base_duration_ns;
    return total.base > 0 && total.weight > 0 ? total.weight / total.base : 1;
}

static int compare_changes(gconstpointer left, gconstpointer right)
{
    const struct function_change *a = left;
    const struct function_change *b = right;

    return compare_falling(fabs(a->change), fabs(b->change));
}

static double weight_per_sample(struct measure own, struct measure whole)
{
    if (own.count > 0 && own.weight > 0)
        return own.weight / own.count;
    return whole.count > 0 && whole.weight > 0 ? whole.weight / whole.count : 1;
}

/* Had nothing changed, either side could be the one that drew too few samples. So both variances
 * are taken at the larger weight. */
static double variance_from_resampling(const struct profile_info *info, struct measure self,
                                       double scale)
{
    double weight = fmax(self.weight, self.base * scale);

    return resampling_variance(&info->resampling, weight) +
           resampling_variance(&info->base_resampling, weight / scale) * scale * scale;
}

GArray *profile_changes(const struct profile *profile)
{
    g_autoptr(GArray) rows = profile_functions(profile);
    GArray *changes = g_array_new(false, false, sizeof(struct function_change));
    struct measure whole = profile_total(profile);
    double scale = profile_base_scale(profile);

    for (guint i = 0; i < rows->len; i++) {
        struct function_change row = {.function = g_array_index(rows, struct function_row, i)};
        struct measure self = row.function.self;
        /* Samples arrive as Poisson counts. Had nothing changed, both sides would share one rate,
         * and this would be the variance of their difference. */
        double variance = weight_per_sample(self, whole) * scale * (self.weight + self.base);
        variance += RESAMPLING_MARGIN * variance_from_resampling(&profile->info, self, scale);
        row.change = self.weight - self.base * scale;
        row.sigmas = variance > 0 ? fabs(row.change) / sqrt(variance) : 0;
        if (row.sigmas >= SIGNIFICANT_SIGMAS)
            g_array_append_val(changes, row);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}
