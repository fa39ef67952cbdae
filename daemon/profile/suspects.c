/* Chooses each stack's suspect, and finds the change that most of them share. */
#include "profile/suspects.h"

#include "profile/frame_text.h"
#include "profile/own_code.h"

#include <math.h>
#include <string.h>

/* Of a new function's weight, what its caller must have lost for it to count as split off. */
#define MOVED_SHARE 0.4
/* A common factor holds for all but this share of the baseline, and is this far from 1. */
#define UNAFFECTED_SHARE 0.3
#define UNAFFECTED_FIXED_SHARE 0.05 /* in fixed work it is the machine, which spares nothing */
#define MIN_FACTOR 1.1
#define FACTOR_TOLERANCE 1.25
/* It is one test, where functions are thousands, so it needs less certainty. */
#define FACTOR_SIGMAS 2
/* A function that ends this share of a file's stacks is where they were taken. */
#define PROBE_SHARE 0.9

enum {
    MIN_VOTING_SAMPLES = 40
};

static struct measure *sum_by_suspect(const struct profile *profile, const uint32_t *suspects)
{
    struct measure *sums = g_new0(struct measure, profile->frames->len + 1);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        measure_add(&sums[suspects[id]], profile_stack(profile, id)->self);
    return sums;
}

bool suspects_end_in_probes(const struct profile *profile)
{
    const struct profile_info *info = &profile->info;

    return info->kind < KIND_COUNT ? !sample_kinds[info->kind].is_periodic
                                   : strcmp(info->unit, UNIT_BYTES) == 0;
}

uint32_t *suspects_new(const struct profile *profile, const struct diff_noise *noise)
{
    g_autofree uint32_t *owners = profile_owners(profile);
    uint32_t *suspects = g_new0(uint32_t, profile->stacks->len);
    bool skips_kernel = suspects_end_in_probes(profile);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        uint32_t parent = profile_stack(profile, id)->parent;
        suspects[id] = profile_stack(profile, owners[id] ?: id)->frame;
        if (!skips_kernel || parent == STACK_ROOT ||
            profile_frame(profile, suspects[id])->kind != FRAME_KERNEL)
            continue;
        const struct frame *caller = profile_frame(profile, suspects[parent]);
        if (caller->kind != FRAME_KERNEL && caller->kind != FRAME_MARKER && !frame_is_group(caller))
            suspects[id] = suspects[parent];
    }

    g_autofree struct measure *sums = sum_by_suspect(profile, suspects);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        uint32_t parent = profile_stack(profile, id)->parent;
        if (owners[id] == STACK_ROOT || owners[parent] == STACK_ROOT)
            continue;
        struct measure sum = sums[suspects[id]];
        double change = noise_change(noise, sum);
        bool has_moved = (sum.weight == 0 || sum.base == 0) && change != 0 &&
                         noise_change(noise, sums[suspects[parent]]) / change <= -MOVED_SHARE;
        if (owners[id] != id || has_moved)
            suspects[id] = suspects[parent];
    }
    return suspects;
}

void suspects_add_libraries(const struct profile *profile, const struct diff_noise *noise,
                            uint32_t *suspects)
{
    g_autofree struct measure *selves = g_new0(struct measure, profile->frames->len + 1);
    g_autofree bool *is_spread = g_new0(bool, profile->frames->len + 1);
    g_autoptr(GHashTable) parts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    struct part {
        uint32_t leaf; /* with `suspect`, the key */
        uint32_t suspect;
        double change;
    } *part = NULL;

    if (suspects_end_in_probes(profile))
        return;
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        measure_add(&selves[profile_stack(profile, id)->frame], profile_stack(profile, id)->self);
    for (uint32_t id = 0; id < profile->frames->len; id++)
        is_spread[id] = noise_is_exceeded(noise, selves[id]) &&
                        selves[id].weight < PROBE_SHARE * noise->whole.weight &&
                        profile_frame(profile, id)->kind != FRAME_TYPE &&
                        !frame_is_own(profile_frame(profile, id));
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        struct part key = {profile_stack(profile, id)->frame, suspects[id]};
        if (!is_spread[key.leaf])
            continue;
        part = g_hash_table_lookup(parts, &key);
        if (!part) {
            part = g_memdup2(&key, sizeof(key));
            g_hash_table_add(parts, part);
        }
        part->change += noise_change(noise, profile_stack(profile, id)->self);
    }

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, parts);
    while (g_hash_table_iter_next(&iterator, (void **)&part, NULL))
        if (part->change / noise_change(noise, selves[part->leaf]) >= 0.5)
            is_spread[part->leaf] = false;
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        if (is_spread[profile_stack(profile, id)->frame])
            suspects[id] = profile_stack(profile, id)->frame;
}

static int compare_ratios(gconstpointer left, gconstpointer right)
{
    const struct measure *a = left;
    const struct measure *b = right;

    return (a->weight * b->base > b->weight * a->base) -
           (a->weight * b->base < b->weight * a->base);
}

/* Suspects with enough samples on both sides for a ratio, by rising ratio. The rest make two more.
 */
static GArray *list_voters(const struct profile *profile, const uint32_t *suspects)
{
    g_autofree struct measure *sums = sum_by_suspect(profile, suspects);
    GArray *voters = g_array_new(false, false, sizeof(struct measure));
    struct measure light[2] = {0};

    for (uint32_t id = 0, count = 0; id < profile->frames->len; id++) {
        if (sums[id].count + sums[id].base_count < MIN_VOTING_SAMPLES)
            measure_add(&light[count++ % 2], sums[id]);
        else if (sums[id].weight > 0 && sums[id].base > 0)
            g_array_append_val(voters, sums[id]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(light); i++)
        if (light[i].count + light[i].base_count >= MIN_VOTING_SAMPLES && light[i].base > 0)
            g_array_append_val(voters, light[i]);
    g_array_sort(voters, compare_ratios);
    return voters;
}

static double ratio_at(const GArray *voters, const struct diff_noise *noise, double share)
{
    const struct measure *all = (const struct measure *)voters->data;
    double left = 0;
    guint at = 0;

    for (guint i = 0; i < voters->len; i++)
        left += share * all[i].base;
    for (; at + 1 < voters->len && left > all[at].base; at++)
        left -= all[at].base;
    return all[at].weight / (all[at].base * noise->scale);
}

double suspects_common_factor(const struct profile *profile, const struct diff_noise *noise,
                              const uint32_t *suspects)
{
    g_autoptr(GArray) voters = list_voters(profile, suspects);
    struct measure agreeing = {0};
    unsigned count = 0;

    if (voters->len == 0)
        return 1;
    bool is_fixed = profile_scale(profile) == SCALE_NONE;
    double low = ratio_at(voters, noise, is_fixed ? UNAFFECTED_FIXED_SHARE : UNAFFECTED_SHARE);
    double high = ratio_at(voters, noise, 1 - UNAFFECTED_SHARE);
    double factor = low > 1 ? low : fmin(high, 1);
    if (factor == 0 || fabs(log(factor)) < log(MIN_FACTOR))
        return 1;
    for (guint i = 0; i < voters->len; i++) {
        struct measure voter = g_array_index(voters, struct measure, i);
        if (fabs(log(voter.weight / (voter.base * noise->scale * factor))) > log(FACTOR_TOLERANCE))
            continue;
        measure_add(&agreeing, voter);
        count++;
    }
    /* One function that changed is no change of load, however heavy it is. */
    if (count < 2 || fabs(noise_sigmas(noise, agreeing)) < FACTOR_SIGMAS)
        return 1;
    return agreeing.weight / (agreeing.base * noise->scale);
}
