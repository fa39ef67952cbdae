/* Builds profiles, and computes their totals and quality. */
#include "profile/profile.h"

#include "profile/unnamed.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *unit;
    double ns;
} time_units[] = {
    {UNIT_NANOSECONDS, 1},
    {UNIT_MICROSECONDS, 1e3},
    {"milliseconds", 1e6},
    {"seconds", 1e9},
};

/* The tables hold a 64-bit key in the pointer itself, which saves an allocation for each entry.
 * g_direct_hash() would use only its low half. */
static guint hash_packed_key(gconstpointer key)
{
    return (guint)((GPOINTER_TO_SIZE(key) * 0x9e3779b97f4a7c15ULL) >> 32);
}

struct profile *profile_new(void)
{
    struct profile *profile = g_new0(struct profile, 1);

    profile->frames = g_ptr_array_new_with_free_func(g_free);
    profile->stacks = g_array_new(false, true, sizeof(struct stack));
    profile->samples = g_array_new(false, false, sizeof(struct timed_sample));
    profile->function_ids = g_array_new(false, true, sizeof(uint64_t));
    profile->frame_ids = g_hash_table_new(hash_packed_key, NULL);
    profile->stack_ids = g_hash_table_new(hash_packed_key, NULL);
    profile->label_sets = g_ptr_array_new_with_free_func(g_free);
    profile->labelled = g_array_new(false, false, sizeof(struct labelled_measure));
    profile->label_set_ids = g_hash_table_new(hash_packed_key, NULL);
    profile->labelled_ids = g_hash_table_new(hash_packed_key, NULL);
    g_ptr_array_set_size(profile->label_sets, NO_LABELS + 1);
    profile->info.kind = KIND_COUNT;
    profile_set_unit(profile, UNIT_COUNT);
    g_array_set_size(profile->stacks, STACK_ROOT + 1);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    g_ptr_array_unref(profile->frames);
    g_array_unref(profile->stacks);
    g_array_unref(profile->samples);
    g_array_unref(profile->function_ids);
    g_hash_table_unref(profile->frame_ids);
    g_hash_table_unref(profile->stack_ids);
    g_ptr_array_unref(profile->label_sets);
    g_array_unref(profile->labelled);
    g_hash_table_unref(profile->label_set_ids);
    g_hash_table_unref(profile->labelled_ids);
    g_free(profile);
}

void profile_clear(struct profile *profile)
{
    g_autoptr(Profile) spare = profile_new();
    struct profile full = *profile;

    *profile = *spare;
    *spare = full;
    profile->info = full.info;
    profile->info.resampling = profile->info.base_resampling = (struct resampling){0};
}

/* Copies as much as fits and is valid UTF-8. */
static void copy_valid_text(char *target, size_t size, const char *text)
{
    const char *end = NULL;

    g_strlcpy(target, text, size);
    g_utf8_validate(target, -1, &end);
    target[end - target] = '\0';
}

void profile_set_event(struct profile *profile, const char *event)
{
    copy_valid_text(profile->info.event, sizeof(profile->info.event), event);
}

void profile_set_unit(struct profile *profile, const char *unit)
{
    copy_valid_text(profile->info.unit, sizeof(profile->info.unit), unit);
    profile->info.ns_per_weight = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(time_units); i++)
        if (strcmp(unit, time_units[i].unit) == 0)
            profile->info.ns_per_weight = time_units[i].ns;
}

void profile_set_kind(struct profile *profile, enum sample_kind kind, bool by_count,
                      uint64_t period_ns)
{
    struct profile_info *info = &profile->info;

    info->kind = kind;
    if (by_count) {
        profile_set_unit(profile, sample_kinds[kind].is_periodic ? UNIT_SAMPLES : UNIT_COUNT);
        info->amount_per_weight = 0;
    } else if (sample_kinds[kind].is_periodic) {
        profile_set_unit(profile, UNIT_SAMPLES);
        info->ns_per_weight = info->amount_per_weight = (double)period_ns;
    } else if (strcmp(sample_kinds[kind].unit, UNIT_BYTES) == 0) {
        profile_set_unit(profile, UNIT_BYTES);
        info->amount_per_weight = 1;
    } else {
        profile_set_unit(profile, UNIT_MICROSECONDS);
        info->amount_per_weight = info->ns_per_weight;
    }
}

struct measure profile_weigh(const struct profile *profile, double count, double amount)
{
    double divisor = profile->info.amount_per_weight;

    return (struct measure){.weight = divisor > 0 ? amount / divisor : count, .count = count};
}

uint32_t profile_intern(struct profile *profile, const struct frame *frame)
{
    gpointer key = GSIZE_TO_POINTER(frame->identity);
    gpointer known = NULL;

    if (g_hash_table_lookup_extended(profile->frame_ids, key, NULL, &known))
        return GPOINTER_TO_UINT(known);
    uint32_t id = profile->frames->len;
    g_ptr_array_add(profile->frames, frame_copy(frame));
    g_hash_table_insert(profile->frame_ids, key, GUINT_TO_POINTER(id));
    return id;
}

uint32_t profile_intern_name(struct profile *profile, enum frame_kind kind, const char *name)
{
    struct frame frame = {.name = name, .kind = kind};

    frame_finish(&frame);
    return profile_intern(profile, &frame);
}

static uint32_t append_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    struct stack stack = {
        .parent = parent, .frame = frame, .depth = profile_stack(profile, parent)->depth + 1};

    g_array_append_val(profile->stacks, stack);
    return profile->stacks->len - 1;
}

/* Most stacks have one callee, so the first stays out of the hash table. */
uint32_t profile_push(struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint32_t id = profile_stack(profile, parent)->first_callee;

    if (id == STACK_ROOT) {
        id = append_stack(profile, parent, frame);
        g_array_index(profile->stacks, struct stack, parent).first_callee = id;
    }
    if (profile_stack(profile, id)->frame == frame)
        return id;

    gpointer key = GSIZE_TO_POINTER((uint64_t)parent << 32 | frame);
    id = GPOINTER_TO_UINT(g_hash_table_lookup(profile->stack_ids, key));
    if (id == STACK_ROOT) {
        id = append_stack(profile, parent, frame);
        g_hash_table_insert(profile->stack_ids, key, GUINT_TO_POINTER(id));
    }
    return id;
}

uint32_t profile_intern_labels(struct profile *profile, const struct label_set *set)
{
    if (!set)
        return NO_LABELS;

    gpointer key = GSIZE_TO_POINTER(set->identity);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(profile->label_set_ids, key));
    if (id != NO_LABELS)
        return id;
    id = profile->label_sets->len;
    g_ptr_array_add(profile->label_sets, label_set_new(set->labels, set->count));
    g_hash_table_insert(profile->label_set_ids, key, GUINT_TO_POINTER(id));
    return id;
}

static void add_part(struct profile *profile, struct labelled_measure part)
{
    gpointer key = GSIZE_TO_POINTER((uint64_t)part.labels << 32 | part.stack);
    uint32_t position = GPOINTER_TO_UINT(g_hash_table_lookup(profile->labelled_ids, key));

    if (position > 0) {
        measure_add(&g_array_index(profile->labelled, struct labelled_measure, position - 1).self,
                    part.self);
        return;
    }
    g_array_append_val(profile->labelled, part);
    g_hash_table_insert(profile->labelled_ids, key, GUINT_TO_POINTER(profile->labelled->len));
}

/* Most profiles have no labels, so `labelled` is filled only when the first one comes. */
static void start_labelling(struct profile *profile)
{
    for (uint32_t id = 0; id < profile->stacks->len; id++) {
        struct measure self = profile_stack(profile, id)->self;
        if (self.weight != 0 || self.count != 0 || self.base != 0)
            add_part(profile, (struct labelled_measure){id, NO_LABELS, self});
    }
}

void profile_add_labelled(struct profile *profile, uint32_t stack, uint32_t labels,
                          struct measure measure)
{
    if (labels != NO_LABELS && profile->labelled->len == 0)
        start_labelling(profile);
    if (labels != NO_LABELS || profile->labelled->len > 0)
        add_part(profile, (struct labelled_measure){stack, labels, measure});
    measure_add(&g_array_index(profile->stacks, struct stack, stack).self, measure);
}

void profile_add_labelled_at(struct profile *profile, uint32_t stack, uint32_t labels,
                             struct measure measure, int64_t time_ns)
{
    struct timed_sample sample = {.time_ns = time_ns, .weight = measure.weight, .stack = stack};

    profile_add_labelled(profile, stack, labels, measure);
    if (profile->info.keeps_times)
        g_array_append_val(profile->samples, sample);
}

void profile_add(struct profile *profile, uint32_t stack, struct measure measure)
{
    profile_add_labelled(profile, stack, NO_LABELS, measure);
}

void profile_add_at(struct profile *profile, uint32_t stack, struct measure measure,
                    int64_t time_ns)
{
    profile_add_labelled_at(profile, stack, NO_LABELS, measure, time_ns);
}

uint32_t profile_part_count(const struct profile *profile)
{
    return profile->labelled->len ?: profile->stacks->len;
}

struct labelled_measure profile_part(const struct profile *profile, uint32_t index)
{
    if (profile->labelled->len > 0)
        return g_array_index(profile->labelled, struct labelled_measure, index);
    return (struct labelled_measure){index, NO_LABELS, profile_stack(profile, index)->self};
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    const struct timed_sample *a = left;
    const struct timed_sample *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void profile_sort_samples(struct profile *profile)
{
    g_array_sort(profile->samples, compare_times);
}

void profile_path(const struct profile *profile, uint32_t stack, GArray *path)
{
    g_array_set_size(path, profile_stack(profile, stack)->depth);
    for (uint32_t i = path->len; i > 0; i--) {
        g_array_index(path, uint32_t, i - 1) = profile_stack(profile, stack)->frame;
        stack = profile_stack(profile, stack)->parent;
    }
}

struct measure profile_total(const struct profile *profile)
{
    struct measure total = {0};

    for (uint32_t id = 0; id < profile->stacks->len; id++)
        measure_add(&total, profile_stack(profile, id)->self);
    return total;
}

struct measure *profile_totals(const struct profile *profile)
{
    struct measure *totals = g_new0(struct measure, profile->stacks->len);

    for (uint32_t id = profile->stacks->len; id-- > 0;) {
        const struct stack *stack = profile_stack(profile, id);
        measure_add(&totals[id], stack->self);
        if (id != STACK_ROOT)
            measure_add(&totals[stack->parent], totals[id]);
    }
    return totals;
}

static bool is_marker(const struct frame *frame, const char *name)
{
    return frame->kind == FRAME_MARKER && strcmp(frame->name, name) == 0;
}

struct profile_quality profile_quality(const struct profile *profile)
{
    g_autofree struct measure *totals = profile_totals(profile);
    struct profile_quality quality = {.lost = profile->info.lost_share,
                                      .unnamed = unnamed_share(profile)};
    double total = totals[STACK_ROOT].weight;

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len && total > 0; id++) {
        const struct frame *frame = profile_leaf(profile, id);
        if (is_marker(frame, FRAME_NAME_INCOMPLETE))
            quality.incomplete += totals[id].weight / total;
        if (is_marker(frame, FRAME_NAME_TRUNCATED))
            quality.truncated += totals[id].weight / total;
        if (is_marker(frame, FRAME_NAME_RARE))
            quality.folded += totals[id].weight / total;
        /* Any one function may be missing all of this weight. */
        if (is_marker(frame, FRAME_NAME_NOT_KEPT))
            quality.sampling_error += totals[id].weight / total;
    }
    quality.sampling_error += resampling_share_error(&profile->info.resampling, total);
    quality.sampling_error = MIN(quality.sampling_error, 1);
    return quality;
}

double round_with_carry(double value, double *carry)
{
    double whole = value > 0 ? fmax(0, round(value + *carry)) : 0;

    *carry += value - whole;
    return whole;
}
