/* Finds the deepest function that explains each change of a diff.
 *
 * It starts from suspects, whose weights do not depend on their callers, so that a new wrapper
 * around old code is no change. The blame then goes up to a caller in two cases: the suspect
 * changed under that caller alone, or all else under that caller changed alike. */
#include "profile/blame.h"

#include "profile/frame_text.h"
#include "profile/functions.h"
#include "profile/own_code.h"
#include "profile/stable_name.h"
#include "profile/suspects.h"

#include <math.h>
#include <string.h>

#define MOST 0.8       /* of a change, for a caller to have it */
#define THIN 0.15      /* of what is blamed so far, for a caller to add little to it */
#define ALIKE 0.7      /* the least ratio of two rates of growth that are about the same */
#define UNLIKE 0.4     /* a ratio of them that is clearly not */
#define ELSEWHERE 0.25 /* of a suspect's baseline, for its other callers to be evidence */

enum {
    MAX_TRACED = 32, /* further suspects keep their blame, since each takes passes over the tree */
    MAX_DIFFUSE = 8,
};

struct blame_search {
    const struct profile *profile;
    struct diff_noise noise;
    const uint32_t *suspects;
    const bool *is_outermost;
    const bool *can_blame;    /* by frame id, for what its callees do */
    struct measure *by_stack; /* scratch */
    uint32_t *blamed;
};

struct charge {
    uint32_t blamed;
    uint32_t scope; /* the stacks that have this frame */
    bool takes_all; /* of them, or only those of the suspect */
};

static struct measure measure_less(struct measure whole, struct measure part)
{
    return (struct measure){fmax(whole.weight - part.weight, 0), fmax(whole.count - part.count, 0),
                            fmax(whole.base - part.base, 0),
                            fmax(whole.base_count - part.base_count, 0)};
}

static double size_of(const struct blame_search *search, struct measure part)
{
    return part.weight + part.base * search->noise.scale;
}

/* From -1 for what vanished to 1 for what is new. */
static double growth_of(const struct blame_search *search, struct measure part)
{
    return noise_change(&search->noise, part) / (size_of(search, part) ?: 1);
}

static bool is_open(const struct blame_search *search, uint32_t stack, uint32_t suspect)
{
    return search->blamed[stack] == BLAME_NOBODY &&
           (suspect == BLAME_NOBODY || search->suspects[stack] == suspect);
}

/* Each function's total over the stacks that have no blame yet: all, or those of the suspects that
 * `counts` marks by frame id. It leaves each stack's total in `by_stack`. */
static struct measure *open_totals(const struct blame_search *search, const bool *counts)
{
    const struct profile *profile = search->profile;
    struct measure *totals = g_new0(struct measure, profile->frames->len + 1);

    memset(search->by_stack, 0, profile->stacks->len * sizeof(*search->by_stack));
    for (uint32_t id = profile->stacks->len - 1; id > STACK_ROOT; id--) {
        const struct stack *stack = profile_stack(profile, id);
        if (is_open(search, id, BLAME_NOBODY) && (!counts || counts[search->suspects[id]]))
            measure_add(&search->by_stack[id], stack->self);
        measure_add(&search->by_stack[stack->parent], search->by_stack[id]);
        if (search->is_outermost[id])
            measure_add(&totals[stack->frame], search->by_stack[id]);
    }
    return totals;
}

static struct measure *open_suspects(const struct blame_search *search)
{
    struct measure *sums = g_new0(struct measure, search->profile->frames->len + 1);

    for (uint32_t id = STACK_ROOT + 1; id < search->profile->stacks->len; id++)
        if (is_open(search, id, BLAME_NOBODY))
            measure_add(&sums[search->suspects[id]], profile_stack(search->profile, id)->self);
    return sums;
}

static void settle(struct blame_search *search, uint32_t suspect, struct charge charge)
{
    g_autofree bool *is_within = g_new0(bool, search->profile->stacks->len);

    for (uint32_t id = STACK_ROOT + 1; id < search->profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(search->profile, id);
        is_within[id] = is_within[stack->parent] || stack->frame == charge.scope;
        if (is_within[id] && is_open(search, id, charge.takes_all ? BLAME_NOBODY : suspect))
            search->blamed[id] = charge.blamed;
    }
}

/* Any code but what only starts the program's own, as a runtime's main function does. */
static bool *find_blameable(const struct profile *profile)
{
    g_autofree uint32_t *owners = profile_owners(profile);
    g_autofree double *owned = g_new0(double, profile->stacks->len); /* less what is not */
    g_autofree double *started = g_new0(double, profile->frames->len + 1);
    bool *can_blame = g_new0(bool, profile->frames->len + 1);

    for (uint32_t id = profile->stacks->len - 1; id > STACK_ROOT; id--) {
        const struct stack *stack = profile_stack(profile, id);
        owned[id] += (owners[id] == STACK_ROOT ? -1 : 1) * (stack->self.weight + stack->self.base);
        owned[stack->parent] += owned[id];
        started[stack->frame] += owners[id] == STACK_ROOT ? owned[id] : 0;
    }
    for (uint32_t id = 0; id < profile->frames->len; id++) {
        const struct frame *frame = profile_frame(profile, id);
        can_blame[id] = started[id] <= 0 && !frame_is_group(frame) && frame->kind != FRAME_MARKER &&
                        frame->kind != FRAME_TYPE;
    }
    return can_blame;
}

/* The suspect, and those of its callers that have most of its change, from the nearest on. */
static GArray *list_callers(const struct blame_search *search, uint32_t suspect,
                            const struct measure *parts)
{
    const struct profile *profile = search->profile;
    GArray *callers = g_array_new(false, false, sizeof(uint32_t));
    double change = noise_change(&search->noise, parts[suspect]);
    bool needs_own = frame_is_own(profile_frame(profile, suspect));
    uint32_t start = STACK_ROOT;
    double largest = 0;

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        double share = noise_change(&search->noise, search->by_stack[id]) / change;
        if (profile_stack(profile, id)->frame == suspect && share > largest) {
            largest = share;
            start = id;
        }
    }
    g_array_append_val(callers, suspect);
    for (uint32_t id = start; id != STACK_ROOT; id = profile_stack(profile, id)->parent) {
        uint32_t frame = profile_stack(profile, id)->frame;
        double share = noise_change(&search->noise, parts[frame]) / change;
        if (frame != suspect && search->is_outermost[id] && share >= MOST && share <= 1 / MOST &&
            search->can_blame[frame] && (!needs_own || frame_is_own(profile_frame(profile, frame))))
            g_array_append_val(callers, frame);
    }
    return callers;
}

/* Whether the suspect stayed as it was under its other callers. Had it become slower itself, it
 * would have changed under them too. */
static bool is_confined(const struct blame_search *search, struct measure whole,
                        struct measure part)
{
    struct measure rest = measure_less(whole, part);
    struct diff_noise if_slower = search->noise;

    if (whole.base == 0 || whole.weight == 0 || rest.base < ELSEWHERE * whole.base)
        return false;
    if_slower.scale = whole.weight / whole.base;
    return noise_is_exceeded(&if_slower, rest);
}

/* A function that one side lacks may only wrap code that both have. */
static bool is_wrapper(const struct blame_search *search, struct measure total,
                       const struct measure *suspects)
{
    double one_sided = 0;

    if (total.weight > 0 && total.base > 0)
        return false;
    for (uint32_t id = 0; id < search->profile->frames->len; id++)
        if (total.base == 0 ? suspects[id].base == 0 : suspects[id].weight == 0)
            one_sided += size_of(search, suspects[id]);
    return one_sided < MOST * size_of(search, total);
}

static struct measure *totals_of_suspect(const struct blame_search *search, uint32_t suspect)
{
    g_autofree bool *counts = g_new0(bool, search->profile->frames->len + 1);

    counts[suspect] = true;
    return open_totals(search, counts);
}

/* Whether `part` clearly changed much less than `model`. */
static bool is_unlike(const struct blame_search *search, struct measure part, struct measure model)
{
    struct diff_noise if_alike = search->noise;

    if (growth_of(search, part) / growth_of(search, model) >= UNLIKE || part.base == 0)
        return false;
    if (model.weight == 0 || model.base == 0)
        return true;
    if_alike.scale = model.weight / model.base;
    return noise_is_exceeded(&if_alike, part);
}

static struct measure *totals_of_unlike(const struct blame_search *search, struct measure model,
                                        const struct measure *suspects)
{
    g_autofree bool *counts = g_new0(bool, search->profile->frames->len + 1);

    for (uint32_t id = 0; id < search->profile->frames->len; id++)
        counts[id] = is_unlike(search, suspects[id], model);
    return open_totals(search, counts);
}

static struct charge trace(const struct blame_search *search, uint32_t suspect,
                           const struct measure *suspects)
{
    g_autofree struct measure *totals = open_totals(search, NULL);
    g_autofree struct measure *unlike = totals_of_unlike(search, suspects[suspect], suspects);
    g_autofree struct measure *parts = totals_of_suspect(search, suspect);
    g_autoptr(GArray) list = list_callers(search, suspect, parts);
    const uint32_t *callers = (const uint32_t *)list->data;
    guint first = 0;

    while (first < list->len && !is_confined(search, parts[suspect], parts[callers[first]]))
        first++;
    first = first < list->len ? first : 0;

    struct charge charge = {callers[first], callers[first]};
    struct measure explained = parts[charge.blamed];
    double blamed_size = size_of(search, explained);
    for (guint i = first; i < list->len; i++) {
        struct measure total = totals[callers[i]];
        struct measure rest = measure_less(total, explained);
        double likeness = growth_of(search, rest) / growth_of(search, explained);
        bool is_thin = size_of(search, total) < (1 + THIN) * blamed_size;
        bool has_unlike = unlike[callers[i]].base > THIN * total.base &&
                          is_unlike(search, unlike[callers[i]], explained);
        bool encloses = function_encloses(profile_frame(search->profile, callers[i])->name,
                                          profile_frame(search->profile, charge.blamed)->name);
        /* A lambda is part of the function that it is written in, unless it changed alone. */
        if (encloses && (is_thin || !is_unlike(search, rest, explained))) {
            charge = (struct charge){callers[i], callers[i], true};
            explained = total;
            blamed_size = size_of(search, total);
            continue;
        }
        if (likeness < ALIKE || likeness > 1 / ALIKE || has_unlike) {
            if (is_thin)
                continue;
            break;
        }
        if (!is_thin && (fabs(noise_sigmas(&search->noise, rest)) < SIGNIFICANT_SIGMAS / 2 ||
                         is_wrapper(search, total, suspects)))
            break;
        charge = (struct charge){is_thin ? charge.blamed : callers[i], callers[i], true};
        explained = total;
        blamed_size = is_thin ? blamed_size : size_of(search, total);
    }
    return charge;
}

static uint32_t surest_change(const struct blame_search *search, const struct measure *sums)
{
    uint32_t surest = BLAME_NOBODY;
    double most = SIGNIFICANT_SIGMAS;

    for (uint32_t id = 0; id < search->profile->frames->len; id++) {
        double sigmas = fabs(noise_sigmas(&search->noise, sums[id]));
        if (sigmas >= most && !frame_is_group(profile_frame(search->profile, id))) {
            most = sigmas;
            surest = id;
        }
    }
    return surest;
}

static void blame_suspects(struct blame_search *search)
{
    for (int i = 0; i < MAX_TRACED; i++) {
        g_autofree struct measure *sums = open_suspects(search);
        uint32_t suspect = surest_change(search, sums);
        if (suspect == BLAME_NOBODY)
            return;
        settle(search, suspect, trace(search, suspect, sums));
    }

    g_autofree struct measure *sums = open_suspects(search);
    for (uint32_t id = STACK_ROOT + 1; id < search->profile->stacks->len; id++)
        if (is_open(search, id, BLAME_NOBODY) &&
            noise_is_exceeded(&search->noise, sums[search->suspects[id]]))
            search->blamed[id] = search->suspects[id];
}

/* A change may be spread so thinly over a function's callees that none of them shows it. It must
 * show in the whole as well, or weight has only moved from one caller to another. */
static uint32_t find_diffuse(const struct blame_search *search)
{
    const struct profile *profile = search->profile;
    g_autofree struct measure *totals = open_totals(search, NULL);
    double whole_change = noise_change(&search->noise, search->by_stack[STACK_ROOT]);
    bool skips_kernel = suspects_end_in_probes(profile);

    for (uint32_t id = 0; id < profile->frames->len; id++)
        if (!search->can_blame[id] ||
            (skips_kernel && profile_frame(profile, id)->kind == FRAME_KERNEL) ||
            totals[id].base == 0 || totals[id].weight == 0 ||
            whole_change / noise_change(&search->noise, totals[id]) < 0.5)
            totals[id] = (struct measure){0};

    uint32_t surest = surest_change(search, totals);
    uint32_t deepest = surest;
    uint32_t depth = 0;
    for (uint32_t id = STACK_ROOT + 1; surest != BLAME_NOBODY && id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        double share = noise_change(&search->noise, search->by_stack[id]) /
                       noise_change(&search->noise, totals[surest]);
        if (stack->depth > depth && share >= MOST && share <= 1 / MOST &&
            noise_is_exceeded(&search->noise, totals[stack->frame]) &&
            size_of(search, totals[stack->frame]) <= size_of(search, totals[surest]) &&
            frame_is_own(profile_leaf(profile, id))) {
            deepest = stack->frame;
            depth = stack->depth;
        }
    }
    return deepest;
}

static void blame_changes(struct blame_search *search)
{
    blame_suspects(search);
    for (int i = 0; i < MAX_DIFFUSE; i++) {
        uint32_t frame = find_diffuse(search);
        if (frame == BLAME_NOBODY)
            return;
        settle(search, BLAME_NOBODY, (struct charge){frame, frame, true});
    }
}

/* With equal totals there is no load to find, and with fixed work less of it is a gain. */
static double find_load(const struct blame_search *search)
{
    enum diff_scale scale = profile_scale(search->profile);
    double factor = suspects_common_factor(search->profile, &search->noise, search->suspects);

    return scale == SCALE_TIME ? factor : scale == SCALE_NONE ? fmax(factor, 1) : 1;
}

struct blame blame_find(const struct profile *profile)
{
    struct diff_noise noise = noise_of(profile);
    g_autofree uint32_t *suspects = suspects_new(profile, &noise);
    g_autofree bool *is_outermost = profile_outermost_calls(profile);
    g_autofree bool *can_blame = find_blameable(profile);
    g_autofree struct measure *by_stack = g_new(struct measure, profile->stacks->len);
    struct blame blame = {g_new(uint32_t, profile->stacks->len),
                          g_new0(bool, profile->frames->len + 1)};
    struct blame_search search = {profile,   noise,    suspects,    is_outermost,
                                  can_blame, by_stack, blame.frames};

    for (uint32_t id = 0; id < profile->stacks->len; id++)
        blame.frames[id] = BLAME_NOBODY;
    blame.load = find_load(&search);

    /* First what stands out from the load, and then what moved with it. */
    search.noise.scale *= blame.load;
    suspects_add_libraries(profile, &search.noise, suspects);
    blame_changes(&search);
    for (uint32_t id = 0; id < profile->stacks->len; id++)
        if (blame.frames[id] != BLAME_NOBODY)
            blame.stands_out[blame.frames[id]] = true;
    search.noise = noise;
    if (blame.load != 1)
        blame_changes(&search);
    return blame;
}

void blame_clear(struct blame *blame)
{
    g_clear_pointer(&blame->frames, g_free);
    g_clear_pointer(&blame->stands_out, g_free);
}
