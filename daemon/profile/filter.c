/* Reshapes a profile in two passes. The first maps frames and keeps the tree's shape, so it costs
 * one step per node. The second, which only some selections need, reorders each stack. */
#include "profile/filter.h"

#include "profile/frame_text.h"
#include "profile/function_id.h"
#include "profile/noise.h"
#include "profile/unmatched.h"
#include "profile/unnamed.h"

#include <errno.h>
#include <string.h>

#define NOWHERE UINT32_MAX /* a hidden frame, or a stack that is left out */

enum {
    MATCHED = 1 << 0,
    DROPPED = 1 << 1,
    NEEDED = 1 << 2
};

/* In a chain of calls with weight at every level, the stacks together have the square of its
 * frames. Past these sizes, a result may have only so many times the nodes of its source. */
enum {
    FREE_PATH_FRAMES = 10000000,
    FREE_REORDERED_NODES = 500000,
    MAX_GROWTH = 200
};

struct filter {
    const struct selection *selection;
    struct profile *result;
    const GPtrArray *frames; /* the source's, as unmatched_by_module() gives them */
    const uint64_t *function_ids;
    GHashTable *called; /* the ids of functions whose inlined frames join their called ones */
    GHashTable *ids_by_text;
    unsigned keep;
    unsigned hidden;
};

unsigned frame_hiding_bits(const struct frame *frame)
{
    unsigned inlined = frame->flags & FRAME_INLINED ? HIDE_INLINED : 0;

    if (frame_is_group(frame) || frame->kind == FRAME_MARKER || frame->kind == FRAME_TYPE)
        return 0;
    return inlined | (frame->kind == FRAME_KERNEL ? HIDE_KERNEL : 1U << frame->category);
}

static uint32_t intern_function(struct profile *profile, const struct frame *frame,
                                uint64_t function)
{
    uint32_t id = profile_intern(profile, frame);

    g_array_set_size(profile->function_ids, profile->frames->len);
    g_array_index(profile->function_ids, uint64_t, id) = function;
    return id;
}

static GHashTable *find_called(const struct filter *filter)
{
    GHashTable *called = g_hash_table_new(NULL, NULL);

    if (!(filter->keep & KEEP_ROWS) && !filter->result->info.is_diff)
        return called;
    for (uint32_t id = 0; id < filter->frames->len; id++)
        if (!(((const struct frame *)filter->frames->pdata[id])->flags & FRAME_INLINED))
            g_hash_table_add(called, GSIZE_TO_POINTER(filter->function_ids[id]));
    return called;
}

static uint32_t map_frame(struct filter *filter, uint32_t source)
{
    const struct selection *selection = filter->selection;
    const struct frame *original = filter->frames->pdata[source];
    g_autofree struct frame *parsed = filter->keep & KEEP_ROWS ? function_parse(original) : NULL;
    uint64_t function = filter->function_ids[source];
    unsigned hiding = frame_hiding_bits(original) & filter->hidden;
    struct frame frame = *(parsed ?: original);
    gpointer known = NULL;

    filter->result->info.hidden |= hiding;
    if (hiding)
        return NOWHERE;
    if (!selection->signatures)
        frame.signature = "";
    if (!selection->lines && !(filter->keep & KEEP_SOURCE))
        frame.line = 0;
    /* The name of an imported native frame may hold its tier, and then nothing can merge. */
    if (!selection->split_tiers && !(filter->keep & KEEP_TIERS) && frame.kind != FRAME_NATIVE)
        frame.tier = TIER_NONE;
    if (g_hash_table_contains(filter->called, GSIZE_TO_POINTER(function)))
        frame.flags &= ~FRAME_INLINED;
    frame_finish(&frame);
    if (filter->keep & KEEP_SOURCE)
        return intern_function(filter->result, &frame, function);

    g_autoptr(GString) key = g_string_new(frame_is_group(&frame) ? "group " : "code ");
    frame_append_text(
        key, &frame, filter->keep & KEEP_ROWS ? FRAME_TEXT_TIER | FRAME_TEXT_LINE : FRAME_TEXT_ALL);
    if (filter->keep & (KEEP_FUNCTIONS | KEEP_ROWS) || selection->function_id)
        g_string_append_printf(key, " " FUNCTION_ID_FORMAT, function);
    if (g_hash_table_lookup_extended(filter->ids_by_text, key->str, NULL, &known))
        return GPOINTER_TO_UINT(known);
    uint32_t id = intern_function(filter->result, &frame, function);
    g_hash_table_insert(filter->ids_by_text, g_strdup(key->str), GUINT_TO_POINTER(id));
    return id;
}

/* Tries the bare name too, so that `^schedule$` finds `schedule_[k]`. Yields as pattern_match(). */
static int match_any(GPtrArray *patterns, const struct frame *frame, unsigned text_parts,
                     struct error *error)
{
    g_autofree char *text = patterns->len ? frame_text(frame, text_parts) : NULL;
    int result = 0;

    for (guint i = 0; i < patterns->len && result == 0; i++)
        result = pattern_match(patterns->pdata[i], frame->name, error)
                     ?: pattern_match(patterns->pdata[i], text, error);
    return result;
}

int filter_match_frame(const struct selection *selection, const struct frame *original,
                       struct error *error)
{
    unsigned parts = FRAME_TEXT_SUFFIX | (selection->lines ? FRAME_TEXT_LINE : 0) |
                     (selection->split_tiers ? FRAME_TEXT_TIER : 0);
    struct frame frame = *original;

    if (!selection->signatures)
        frame.signature = "";
    int matched = match_any(selection->match, &frame, parts, error);
    if (matched < 0)
        return error_set(error, matched, "match: %s", error->message);
    int dropped = match_any(selection->drop, &frame, parts, error);
    if (dropped < 0)
        return error_set(error, dropped, "drop: %s", error->message);
    return (matched ? MATCHED : 0) | (dropped ? DROPPED : 0);
}

static int match_frames(const GPtrArray *frames, const struct selection *selection,
                        uint8_t *match_bits, struct error *error)
{
    for (uint32_t id = 0; id < frames->len; id++) {
        int result = filter_match_frame(selection, frames->pdata[id], error);
        if (result < 0)
            return result;
        match_bits[id] = (uint8_t)result;
    }
    return 0;
}

static bool has_measure(struct measure measure)
{
    return measure.weight != 0 || measure.base != 0;
}

bool filter_selects(const struct selection *selection, unsigned match_bits)
{
    return !(match_bits & DROPPED) && (match_bits & MATCHED || selection->match->len == 0);
}

/* Marks each stack with what its frames match, and with whether the result needs it. */
static uint8_t *match_stacks(const struct profile *profile, const struct selection *selection,
                             const uint8_t *frame_match_bits)
{
    uint8_t *match_bits = g_new0(uint8_t, profile->stacks->len);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        match_bits[id] = match_bits[stack->parent] | frame_match_bits[stack->frame];
    }
    for (uint32_t id = profile->stacks->len - 1; id > STACK_ROOT; id--) {
        const struct stack *stack = profile_stack(profile, id);
        if (has_measure(stack->self) && filter_selects(selection, match_bits[id]))
            match_bits[id] |= NEEDED;
        match_bits[stack->parent] |= match_bits[id] & NEEDED;
    }
    return match_bits;
}

static struct profile *profile_new_like(const struct profile *profile)
{
    struct profile *result = profile_new();

    result->info = profile->info;
    return result;
}

/* Gives each stack's measure and samples to the stack that `targets` names for it. */
static void carry_weights(struct profile *result, const struct profile *profile, uint32_t *targets,
                          bool keeps_labels)
{
    for (uint32_t id = 0; id < profile->stacks->len; id++) {
        struct measure self = profile_stack(profile, id)->self;
        if (!has_measure(self))
            targets[id] = NOWHERE;
        if (targets[id] == STACK_ROOT)
            targets[id] =
                profile_push(result, STACK_ROOT,
                             profile_intern_name(result, FRAME_MARKER, FRAME_NAME_NO_FRAMES));
        if (targets[id] != NOWHERE && !keeps_labels)
            profile_add(result, targets[id], self);
    }
    for (uint32_t i = 0; keeps_labels && i < profile_part_count(profile); i++) {
        struct labelled_measure part = profile_part(profile, i);
        if (targets[part.stack] != NOWHERE)
            profile_add_labelled(
                result, targets[part.stack],
                profile_intern_labels(result, profile_labels(profile, part.labels)), part.self);
    }
    for (guint i = 0; i < profile->samples->len; i++) {
        struct timed_sample sample = g_array_index(profile->samples, struct timed_sample, i);
        sample.stack = targets[sample.stack];
        if (sample.stack != NOWHERE)
            g_array_append_val(result->samples, sample);
    }
}

static void map_stacks(struct filter *filter, const struct profile *profile,
                       const uint8_t *frame_match_bits)
{
    g_autofree uint8_t *match_bits = match_stacks(profile, filter->selection, frame_match_bits);
    g_autofree uint32_t *frames = g_new0(uint32_t, profile->frames->len + 1);
    g_autofree bool *is_mapped = g_new0(bool, profile->frames->len + 1);
    g_autofree uint32_t *targets = g_new0(uint32_t, profile->stacks->len);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct stack *stack = profile_stack(profile, id);
        if (!(match_bits[id] & NEEDED))
            continue;
        if (!is_mapped[stack->frame])
            frames[stack->frame] = map_frame(filter, stack->frame);
        is_mapped[stack->frame] = true;
        uint32_t frame = frames[stack->frame];
        uint32_t parent = targets[stack->parent];
        bool collapses =
            parent != STACK_ROOT && profile_stack(filter->result, parent)->frame == frame &&
            (filter->selection->collapse ||
             (profile->info.is_diff && unmatched_is_module(profile_frame(filter->result, frame))));
        targets[id] =
            frame == NOWHERE || collapses ? parent : profile_push(filter->result, parent, frame);
    }
    for (uint32_t id = 0; id < profile->stacks->len; id++)
        if (!filter_selects(filter->selection, match_bits[id]))
            targets[id] = NOWHERE;
    carry_weights(filter->result, profile, targets, filter->keep & KEEP_LABELS);
}

static void move_type_to_root(const struct profile *profile, GArray *path)
{
    uint32_t leaf = g_array_index(path, uint32_t, path->len - 1);
    guint position = 0;

    if (profile_frame(profile, leaf)->kind != FRAME_TYPE)
        return;
    while (frame_is_group(profile_frame(profile, g_array_index(path, uint32_t, position))))
        position++;
    g_array_set_size(path, path->len - 1);
    g_array_insert_val(path, position, leaf);
}

/* Keeps the function's outermost call with its callers, or else with its callees. */
static void cut_at_function(GArray *path, const bool *is_function, bool keep_callers)
{
    guint position = 0;

    while (position < path->len && !is_function[g_array_index(path, uint32_t, position)])
        position++;
    if (keep_callers && position < path->len)
        g_array_set_size(path, position + 1);
    else
        g_array_remove_range(path, 0, position);
}

/* By its name in any view. Without a line, that names all of the function's lines. */
static bool is_named(const struct frame *frame, const char *function)
{
    static const unsigned spellings[] = {0, FRAME_TEXT_LINE, FRAME_TEXT_TIER,
                                         FRAME_TEXT_TIER | FRAME_TEXT_LINE, FRAME_TEXT_ALL};

    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *text = frame_text(frame, spellings[i]);
        if (strcmp(function, text) == 0)
            return true;
    }
    return false;
}

bool filter_is_function(const struct selection *selection, const struct frame *original)
{
    if (selection->function_id)
        return function_id_fits(original, selection->function_id);
    if (!selection->function)
        return false;

    g_autofree struct frame *parsed = function_parse(original);
    struct frame frame = *original;
    if (!selection->signatures)
        frame.signature = "";
    return is_named(&frame, selection->function) ||
           (parsed && is_named(parsed, selection->function));
}

static bool names_a_function(const struct selection *selection)
{
    return selection->function || selection->function_id;
}

/* A query of the store has a limit on its memory instead. */
static int check_growth(const struct profile *source, uint64_t size, uint64_t free_size,
                        struct error *error)
{
    if (source->info.kind != KIND_COUNT ||
        size <= MAX(free_size, (uint64_t)MAX_GROWTH * source->stacks->len))
        return 0;
    return error_set(error, -E2BIG,
                     "its stacks are so deep that the result is past the limit of %d times its "
                     "size; try --collapse, or the json format without --invert",
                     MAX_GROWTH);
}

int filter_check_paths(const struct profile *profile, struct error *error)
{
    uint64_t frames = 0;

    for (uint32_t id = 0; id < profile->stacks->len; id++)
        if (has_measure(profile_stack(profile, id)->self))
            frames += profile_stack(profile, id)->depth;
    return check_growth(profile, frames, FREE_PATH_FRAMES, error);
}

static struct profile *reorder(const struct profile *profile, const struct selection *selection,
                               struct error *error)
{
    if (filter_check_paths(profile, error))
        return NULL;

    g_autoptr(Profile) result = profile_new_like(profile);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    g_autofree bool *is_function = g_new0(bool, profile->frames->len + 1);
    g_autofree uint32_t *targets = g_new0(uint32_t, profile->stacks->len);

    for (uint32_t id = 0; id < profile->frames->len; id++)
        is_function[id] = filter_is_function(selection, profile_frame(profile, id));
    if (profile->info.is_diff)
        result->info.whole_scale = profile_base_scale(profile);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        if (!has_measure(profile_stack(profile, id)->self))
            continue;
        profile_path(profile, id, path);
        if (selection->type_at == TYPE_AT_ROOT)
            move_type_to_root(profile, path);
        if (names_a_function(selection))
            cut_at_function(path, is_function, selection->invert);
        targets[id] = path->len ? STACK_ROOT : NOWHERE;
        for (guint i = 0; i < path->len; i++) {
            uint32_t frame =
                g_array_index(path, uint32_t, selection->invert ? path->len - 1 - i : i);
            targets[id] = profile_push(result, targets[id],
                                       intern_function(result, profile_frame(profile, frame),
                                                       profile_function_id(profile, frame)));
        }
        if (check_growth(profile, result->stacks->len, FREE_REORDERED_NODES, error))
            return NULL;
    }
    carry_weights(result, profile, targets, true);
    return g_steal_pointer(&result);
}

static void round_weights(struct profile *profile)
{
    struct measure carry = {0};

    for (uint32_t id = 0; id < profile->stacks->len; id++) {
        struct measure *self = &g_array_index(profile->stacks, struct stack, id).self;
        self->weight = round_with_carry(self->weight, &carry.weight);
        self->base = round_with_carry(self->base, &carry.base);
    }
}

struct profile *profile_filter(const struct profile *profile, const struct selection *selection,
                               unsigned keep, struct error *error)
{
    g_autofree uint8_t *frame_match_bits = g_new0(uint8_t, profile->frames->len + 1);
    g_autoptr(GPtrArray) frames = unmatched_by_module(profile);

    if (match_frames(frames, selection, frame_match_bits, error))
        return NULL;

    g_autoptr(GHashTable) texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint64_t *function_ids = function_ids_new(frames);
    struct filter filter = {
        .selection = selection,
        .result = profile_new_like(profile),
        .frames = frames,
        .function_ids = function_ids,
        .ids_by_text = texts,
        .keep = keep,
        .hidden = keep & KEEP_HIDDEN ? 0 : selection_hidden(selection),
    };
    g_autoptr(GHashTable) called = find_called(&filter);

    filter.called = called;
    filter.result->info.scale = selection->scale ?: profile->info.scale;
    map_stacks(&filter, profile, frame_match_bits);
    if (selection->invert || names_a_function(selection) || selection->type_at == TYPE_AT_ROOT) {
        g_autoptr(Profile) unordered = filter.result;
        filter.result = reorder(unordered, selection, error);
        if (!filter.result)
            return NULL;
    }
    if (profile->info.kind != KIND_COUNT && !(keep & (KEEP_FRACTIONS | KEEP_LABELS)))
        round_weights(filter.result);
    profile_sort_samples(filter.result);
    filter.result->info.unnamed_share = unnamed_share(profile);
    filter.result->info.is_filtered = true;
    return filter.result;
}
