/* Merges one profile into another, converting its unit. */
#include "profile/merge.h"

#include "profile/align.h"

#include <errno.h>
#include <string.h>

static bool counts_events(const struct profile_info *info)
{
    return strcmp(info->unit, UNIT_COUNT) == 0 || strcmp(info->unit, UNIT_SAMPLES) == 0;
}

/* Returns what the source's weights are multiplied by, or 0 if the units do not go together. */
static double unit_factor(const struct profile_info *target, const struct profile_info *source)
{
    if (target->ns_per_weight > 0 && source->ns_per_weight > 0)
        return source->ns_per_weight / target->ns_per_weight;
    if (strcmp(target->unit, source->unit) == 0 || (counts_events(target) && counts_events(source)))
        return 1;
    return 0;
}

static bool is_empty(const struct profile *profile)
{
    struct measure total = profile_total(profile);

    return total.weight == 0 && total.base == 0;
}

static void join_ranges(struct profile_info *target, const struct profile_info *source)
{
    if (target->to_ns == target->from_ns || source->to_ns == source->from_ns) {
        target->from_ns = target->to_ns = 0;
        return;
    }
    target->from_ns = MIN(target->from_ns, source->from_ns);
    target->to_ns = MAX(target->to_ns, source->to_ns);
}

static void join_info(struct profile *target, const struct profile *source, enum merge_mode mode)
{
    struct profile_info *info = &target->info;

    info->inuse_sources |= source->info.inuse_sources;
    if (mode == MERGE_BASELINE) {
        info->is_diff = true;
        info->base_duration_ns = source->info.to_ns - source->info.from_ns;
    } else if (mode == MERGE_NEXT_PART) {
        info->from_ns = 0;
        info->to_ns = ++info->parts;
        info->keeps_times = true;
    } else {
        info->is_diff |= source->info.is_diff;
        join_ranges(info, &source->info);
    }
}

/* Returns the target's id for each of the source's stacks. */
static uint32_t *copy_stacks(struct profile *target, const struct profile *source,
                             enum merge_mode mode)
{
    g_autoptr(GPtrArray) aligned = mode == MERGE_BASELINE || mode == MERGE_RERUN
                                       ? align_frames(source, target)
                                       : g_ptr_array_ref(source->frames);
    g_autofree uint32_t *frames = g_new(uint32_t, source->frames->len + 1);
    uint32_t *stacks = g_new0(uint32_t, source->stacks->len);

    for (uint32_t id = 0; id < source->frames->len; id++)
        frames[id] = profile_intern(target, aligned->pdata[id]);
    for (uint32_t id = STACK_ROOT + 1; id < source->stacks->len; id++) {
        const struct stack *stack = profile_stack(source, id);
        stacks[id] = profile_push(target, stacks[stack->parent], frames[stack->frame]);
    }
    return stacks;
}

/* The target keeps times only if every sample of both profiles has one. */
static void join_samples(struct profile *target, const struct profile *source,
                         const uint32_t *stacks, double factor)
{
    if (source->samples->len == 0 && !is_empty(source))
        target->info.keeps_times = false;
    if (!target->info.keeps_times) {
        g_array_set_size(target->samples, 0);
        return;
    }
    for (guint i = 0; i < source->samples->len; i++) {
        struct timed_sample sample = g_array_index(source->samples, struct timed_sample, i);
        sample.stack = stacks[sample.stack];
        sample.weight *= factor;
        g_array_append_val(target->samples, sample);
    }
}

/* An empty target takes the source's unit. */
static void adopt_unit(struct profile *target, const struct profile *source)
{
    struct profile_info info = source->info;

    info.resampling = info.base_resampling = (struct resampling){0};
    info.parts = target->info.parts;
    info.keeps_times = target->info.keeps_times;
    target->info = info;
}

int profile_merge(struct profile *target, const struct profile *source, enum merge_mode mode,
                  struct error *error)
{
    if (target->info.kind == KIND_COUNT && is_empty(target))
        adopt_unit(target, source);
    if (target->samples->len == 0 && !is_empty(target))
        target->info.keeps_times = false;
    double factor = unit_factor(&target->info, &source->info);
    if (factor == 0 && !is_empty(source))
        return error_set(error, -EINVAL,
                         "cannot join a profile in %s with one in %s: give inputs of one unit",
                         target->info.unit, source->info.unit);

    g_autofree uint32_t *stacks = copy_stacks(target, source, mode);
    join_info(target, source, mode);
    resampling_merge(mode == MERGE_BASELINE ? &target->info.base_resampling
                                            : &target->info.resampling,
                     &source->info.resampling, factor);
    resampling_merge(&target->info.base_resampling, &source->info.base_resampling, factor);
    for (uint32_t i = 0; i < profile_part_count(source); i++) {
        struct labelled_measure part = profile_part(source, i);
        uint32_t stack = stacks[part.stack];
        uint32_t labels = profile_intern_labels(target, profile_labels(source, part.labels));
        struct measure self = part.self;
        if (self.weight == 0 && self.count == 0 && self.base == 0)
            continue;
        self.weight *= factor;
        self.base *= factor;
        if (mode == MERGE_BASELINE)
            profile_add_labelled(target, stack, labels,
                                 (struct measure){.base = self.weight, .base_count = self.count});
        else if (mode == MERGE_NEXT_PART && self.weight > 0)
            profile_add_labelled_at(target, stack, labels, self, target->info.parts - 1);
        else
            profile_add_labelled(target, stack, labels, self);
    }
    /* A baseline's times mean something in the target only if they number its parts. */
    if (mode == MERGE_SUM || mode == MERGE_RERUN || (mode == MERGE_BASELINE && source->info.parts))
        join_samples(target, source, stacks, factor);
    return 0;
}
