/* Adds up and ranks what blame.c gave to each function. */
#include "profile/changes.h"

#include "profile/own_code.h"
#include "profile/pairing.h"
#include "profile/suspects.h"

#include <math.h>

/* How far up a stack its blamed function is looked for, to name the callee. */
enum {
    MAX_CLIMB = 256
};

struct callee_change {
    uint32_t blamed;
    uint32_t callee;
    double change;
};

static uint32_t callee_of_blamed(const struct profile *profile, uint32_t id, uint32_t blamed)
{
    uint32_t callee = BLAME_NOBODY;

    for (int i = 0; i < MAX_CLIMB && id != STACK_ROOT; i++) {
        const struct stack *stack = profile_stack(profile, id);
        if (stack->frame == blamed)
            return callee;
        bool is_probe =
            profile_leaf(profile, id)->kind == FRAME_KERNEL && suspects_end_in_probes(profile);
        callee = is_probe ? BLAME_NOBODY : stack->frame;
        id = stack->parent;
    }
    return BLAME_NOBODY;
}

/* For each blamed frame, by id, the callee that has more than half of its change. */
static uint32_t *find_main_callees(const struct profile *profile, const struct changes *changes,
                                   const struct measure *costs)
{
    g_autoptr(GHashTable) parts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint32_t *callees = g_new(uint32_t, profile->frames->len + 1);
    struct callee_change *part = NULL;
    GHashTableIter iterator;

    for (uint32_t id = 0; id < profile->frames->len; id++)
        callees[id] = BLAME_NOBODY;
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        double change = noise_change(&changes->noise, profile_stack(profile, id)->self);
        uint32_t blamed = changes->blame.frames[id];
        if (blamed == BLAME_NOBODY || change == 0)
            continue;
        uint32_t callee = callee_of_blamed(profile, id, blamed);
        gpointer key = GSIZE_TO_POINTER(key_of_number(blamed, callee));
        part = g_hash_table_lookup(parts, key);
        if (!part) {
            part = g_memdup2(&(struct callee_change){blamed, callee}, sizeof(*part));
            g_hash_table_insert(parts, key, part);
        }
        part->change += change;
    }
    g_hash_table_iter_init(&iterator, parts);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&part))
        if (noise_is_exceeded(&changes->noise, costs[part->blamed]) &&
            part->change / noise_change(&changes->noise, costs[part->blamed]) > 0.5)
            callees[part->blamed] = part->callee;
    return callees;
}

/* A runtime's idle threads can outweigh all of a program's waits, so own code leads there. */
static int rank_of(const struct function_change *row, const struct profile *profile)
{
    bool follows = suspects_end_in_probes(profile) &&
                   !frame_is_own(profile_frame(profile, row->function.frame));

    return 4 * ((row->with_load ? row->change : row->excess) < 0) + 2 * row->with_load + follows;
}

static int compare_changes(gconstpointer left, gconstpointer right, gpointer profile)
{
    const struct function_change *a = left;
    const struct function_change *b = right;
    double a_size = fabs(a->with_load ? a->change : a->excess);
    double b_size = fabs(b->with_load ? b->change : b->excess);

    return rank_of(a, profile) - rank_of(b, profile) ?: (a_size < b_size) - (a_size > b_size);
}

struct changes profile_changes(const struct profile *profile)
{
    g_autoptr(GArray) functions = profile_functions(profile);
    g_autofree struct measure *costs = g_new0(struct measure, profile->frames->len + 1);
    struct changes changes = {g_array_new(false, false, sizeof(struct function_change)),
                              functions->len, noise_of(profile), blame_find(profile)};
    struct diff_noise loaded = changes.noise;

    loaded.scale *= changes.blame.load;
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        if (changes.blame.frames[id] != BLAME_NOBODY)
            measure_add(&costs[changes.blame.frames[id]], profile_stack(profile, id)->self);

    g_autofree uint32_t *callees = find_main_callees(profile, &changes, costs);
    for (guint i = 0; i < functions->len; i++) {
        struct function_row function = g_array_index(functions, struct function_row, i);
        struct measure cost = costs[function.frame];
        struct function_change row = {
            .function = function,
            .cost = cost,
            .change = noise_change(&changes.noise, cost),
            .excess = noise_change(&loaded, cost),
            .sigmas = fabs(noise_sigmas(&changes.noise, cost)),
            .through = callees[function.frame],
            .with_load = !changes.blame.stands_out[function.frame],
        };
        /* At half the load, a function that costs what it did has doubled. */
        if (row.sigmas < SIGNIFICANT_SIGMAS)
            row.sigmas = noise_sigmas(&loaded, cost);
        if (row.sigmas >= SIGNIFICANT_SIGMAS)
            g_array_append_val(changes.rows, row);
    }
    g_array_sort_with_data(changes.rows, compare_changes, (gpointer)profile);
    return changes;
}

void changes_clear(struct changes *changes)
{
    g_clear_pointer(&changes->rows, g_array_unref);
    blame_clear(&changes->blame);
}
