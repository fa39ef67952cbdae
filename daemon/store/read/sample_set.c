/* Adds up samples by stack, and resamples them. The light entries of a root are laid end to end
 * and cut into equal steps, and one random point in each step picks the entry that stands for it.
 * Each step has a point of its own, since one offset for all would lock on to periodic work. */
#include "store/read/sample_set.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_INDEX_SLOTS = 1024,
    THRESHOLD_ROUNDS = 8,
    SEED = 1
};

/* The resampling of one root's light entries. */
struct root_stratum {
    double weight; /* these two: of all its light entries */
    double count;
    double steps;
    double step_weight;
    double passed; /* the weight of the entries so far */
    double picks;  /* the points so far */
    double next_point;
    guint last; /* the position of its last light entry */
};

static struct sample_entry *entry_at(const struct sample_set *set, size_t position)
{
    return &g_array_index(set->entries, struct sample_entry, position);
}

/* The slot that holds the entry's key, or the empty one where it belongs. */
static uint32_t *find_slot(const struct sample_set *set, const struct sample_entry *entry)
{
    const uint64_t spread = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash =
        ((((uintptr_t)entry->labels + entry->root * spread) * spread) + entry->stack) * spread;

    for (size_t i = hash >> 32;; i++) {
        uint32_t *slot = &set->index[i & (set->index_slots - 1)];
        const struct sample_entry *known = *slot ? entry_at(set, *slot - 1) : NULL;

        if (!known || (known->stack == entry->stack && known->root == entry->root &&
                       known->labels == entry->labels))
            return slot;
    }
}

static void rebuild_index(struct sample_set *set)
{
    g_free(set->index);
    set->index_slots = FIRST_INDEX_SLOTS;
    while (set->index_slots < 4 * (size_t)set->entries->len)
        set->index_slots *= 2;
    set->index = g_new0(uint32_t, set->index_slots);
    for (guint i = 0; i < set->entries->len; i++)
        *find_slot(set, entry_at(set, i)) = i + 1;
}

void sample_set_init(struct sample_set *set, bool keeps_times)
{
    *set = (struct sample_set){
        .entries = g_array_new(false, false, sizeof(struct sample_entry)),
        .keeps_times = keeps_times,
        .random = g_rand_new_with_seed(SEED),
    };
}

void sample_set_clear(struct sample_set *set)
{
    g_clear_pointer(&set->entries, g_array_unref);
    g_clear_pointer(&set->index, g_free);
    g_clear_pointer(&set->random, g_rand_free);
}

void sample_set_add(struct sample_set *set, const struct sample_entry *entry)
{
    if (!set->keeps_times) {
        if (!set->index || 2 * (size_t)set->entries->len >= set->index_slots)
            rebuild_index(set);
        uint32_t *slot = find_slot(set, entry);

        if (*slot) {
            struct sample_entry *sum = entry_at(set, *slot - 1);

            sum->weight += entry->weight;
            sum->count += entry->count;
            sum->drawn += entry->drawn;
            sum->variance += entry->variance;
            return;
        }
        *slot = set->entries->len + 1;
    }
    set->roots = MAX(set->roots, entry->root + 1);
    g_array_append_vals(set->entries, entry, 1);
}

static void cut_to(struct sample_set *set, guint length)
{
    g_array_set_size(set->entries, length);
    g_clear_pointer(&set->index, g_free);
}

void sample_set_filter(struct sample_set *set, bool (*keep)(void *, const struct sample_entry *),
                       void *context)
{
    guint kept = 0;

    for (guint i = 0; i < set->entries->len; i++)
        if (keep(context, entry_at(set, i)))
            *entry_at(set, kept++) = *entry_at(set, i);
    cut_to(set, kept);
}

/* The weight from which entries stay as they are. It falls towards the one at which the heavy
 * entries and the steps of the others make `target`; any earlier value gives fewer. */
static double find_threshold(const struct sample_set *set, size_t target)
{
    double threshold = INFINITY;

    for (int round = 0; round < THRESHOLD_ROUNDS; round++) {
        double light_weight = 0;
        size_t heavy = 0;

        for (guint i = 0; i < set->entries->len; i++) {
            double weight = entry_at(set, i)->weight;

            if (weight > threshold)
                heavy++;
            else
                light_weight += weight;
        }
        if (heavy >= target)
            break;
        threshold = light_weight / (double)(target - heavy);
    }
    return threshold;
}

static struct root_stratum *plan_strata(struct sample_set *set, double threshold)
{
    struct root_stratum *strata = g_new0(struct root_stratum, set->roots);

    for (guint i = 0; i < set->entries->len; i++) {
        const struct sample_entry *entry = entry_at(set, i);

        if (entry->weight > threshold)
            continue;
        strata[entry->root].weight += entry->weight;
        strata[entry->root].count += entry->count;
        strata[entry->root].last = i;
    }
    for (struct root_stratum *stratum = strata; stratum < strata + set->roots; stratum++) {
        stratum->steps = fmax(1, stratum->weight > 0 ? floor(stratum->weight / threshold) : 0);
        stratum->step_weight = stratum->weight / stratum->steps;
        stratum->next_point = g_rand_double(set->random) * stratum->step_weight;
    }
    return strata;
}

/* Gives a light entry the steps whose points fall on it, and returns whether there are any. */
static bool pick(struct root_stratum *stratum, struct sample_entry *entry, bool is_last,
                 GRand *random)
{
    double picks = 0;

    stratum->passed += entry->weight;
    while (stratum->picks < stratum->steps && (stratum->next_point < stratum->passed || is_last)) {
        picks++;
        stratum->next_point = (++stratum->picks + g_rand_double(random)) * stratum->step_weight;
    }
    if (picks == 0)
        return false;
    double weight = picks * stratum->step_weight;
    double earlier = entry->weight > 0 ? entry->variance * weight / entry->weight : 0;

    /* An entry of weight w has a variance of at most w times the step, if it is picked or not. The
     * entries that are picked have the same total weight, so they carry it for all. */
    entry->weight = entry->drawn = weight;
    entry->count = picks * stratum->count / stratum->steps;
    entry->variance = earlier + weight * stratum->step_weight;
    return true;
}

void sample_set_resample(struct sample_set *set, size_t target)
{
    if (set->entries->len <= target)
        return;
    double threshold = find_threshold(set, MAX(target, 1));
    g_autofree struct root_stratum *strata = plan_strata(set, threshold);
    guint kept = 0;

    for (guint i = 0; i < set->entries->len; i++) {
        struct sample_entry entry = *entry_at(set, i);
        struct root_stratum *stratum = &strata[entry.root];

        if (entry.weight > threshold || pick(stratum, &entry, i == stratum->last, set->random))
            *entry_at(set, kept++) = entry;
    }
    cut_to(set, kept);
}
