/* Adds up the runs of each side, and numbers their samples by run and slice. */
#include "profile/reruns.h"

#include "profile/merge.h"

#include <errno.h>

static void number_samples(struct profile *run, unsigned index, bool is_base)
{
    bool has_times = run->samples->len > 0;

    for (uint32_t id = 0; !has_times && id < run->stacks->len; id++) {
        struct timed_sample sample = {0, profile_stack(run, id)->self.weight, id};
        g_array_append_val(run->samples, sample);
    }
    run->info.keeps_times = true;
    profile_sort_samples(run);

    struct timed_sample *samples = (struct timed_sample *)run->samples->data;
    double first_ns = (double)samples[0].time_ns;
    double length_ns = (double)samples[run->samples->len - 1].time_ns - first_ns;
    for (guint i = 0; i < run->samples->len; i++) {
        double slice = RERUN_SLICES * ((double)samples[i].time_ns - first_ns) / (length_ns ?: 1);
        samples[i].time_ns =
            (int64_t)rerun_slot(index, is_base, MIN((unsigned)slice, RERUN_SLICES - 1));
    }
}

int reruns_add(struct reruns *reruns, struct profile *run, bool is_base, struct error *error)
{
    g_autoptr(Profile) owned = run;

    if (run->info.is_diff)
        return error_set(error, -EINVAL, "it is a diff already");
    if (profile_total(run).weight == 0)
        return error_set(error, -ENODATA, "it has no sample that matches the selection");
    if (reruns->counts[is_base] == RERUNS_MAX)
        return error_set(error, -E2BIG, "a side has %d runs at most", RERUNS_MAX);
    number_samples(run, reruns->counts[is_base]++, is_base);
    if (reruns->sums[is_base])
        return profile_merge(reruns->sums[is_base], run, MERGE_RERUN, error);
    reruns->sums[is_base] = g_steal_pointer(&owned);
    return 0;
}

static void take_mean(struct profile *sum, unsigned count)
{
    struct resampling resampling = {0};

    for (uint32_t id = 0; id < sum->stacks->len; id++)
        g_array_index(sum->stacks, struct stack, id).self.weight /= count;
    for (guint i = 0; i < sum->labelled->len; i++)
        g_array_index(sum->labelled, struct labelled_measure, i).self.weight /= count;
    resampling_merge(&resampling, &sum->info.resampling, 1.0 / count);
    sum->info.resampling = resampling;
}

int reruns_join(struct reruns *reruns, struct profile **diff, struct error *error)
{
    for (int is_base = 0; is_base < 2; is_base++)
        take_mean(reruns->sums[is_base], reruns->counts[is_base]);
    reruns->sums[true]->info.parts = reruns->counts[true];
    *diff = reruns->sums[false];
    (*diff)->info.scale = SCALE_NONE;
    return profile_merge(*diff, reruns->sums[true], MERGE_BASELINE, error);
}

void reruns_clear(struct reruns *reruns)
{
    for (int is_base = 0; is_base < 2; is_base++)
        g_clear_pointer(&reruns->sums[is_base], profile_free);
}
