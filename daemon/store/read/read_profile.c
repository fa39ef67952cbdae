/* Fills a profile with stored samples. A stored stack is translated once for each root that it is
 * seen under, so a sample costs one look-up whatever its depth. */
#include "store/read/select.h"

struct builder {
    struct store_reader *reader;
    const struct selection *selection;
    struct profile *profile;
    GHashTable *frames;          /* stored ID to the profile's, plus 1 */
    GHashTable *stacks;          /* stack_key() to the profile's stack */
    GArray *unknown;             /* scratch: stored stacks, innermost first */
    struct stored_thread thread; /* the last one, whose root is: */
    uint32_t root;
};

static uint32_t push_name(struct profile *profile, uint32_t parent, enum frame_kind kind,
                          const char *name)
{
    return profile_push(profile, parent, profile_intern_name(profile, kind, name));
}

static uint32_t root_of(struct builder *builder, const struct stored_thread *thread)
{
    bool by_thread = builder->selection->group != GROUP_PROCESS;

    if (thread->process == builder->thread.process &&
        (!by_thread || thread->name == builder->thread.name))
        return builder->root;
    builder->thread = *thread;
    builder->root =
        push_name(builder->profile, STACK_ROOT, FRAME_PROCESS, thread->process->about.name);
    if (by_thread) {
        g_autofree char *label = selection_thread_label(builder->selection, thread->name);

        builder->root = push_name(builder->profile, builder->root, FRAME_THREAD, label);
    }
    return builder->root;
}

static uint32_t label_root(struct builder *builder, uint32_t root, const struct label_set *labels)
{
    if (!builder->selection->group_label)
        return root;
    g_autofree char *name = label_set_group_name(labels, builder->selection->group_label);

    return push_name(builder->profile, root, FRAME_LABEL, name);
}

static uint32_t frame_of(struct builder *builder, uint64_t stored)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(builder->frames, (void *)stored));

    if (!id) {
        id = 1 + profile_intern(builder->profile, reader_frame(builder->reader, stored));
        g_hash_table_insert(builder->frames, (void *)stored, GUINT_TO_POINTER(id));
    }
    return id - 1;
}

/* Multiples of the golden ratio lie far apart, which keeps the stacks of different roots apart. */
static void *stack_key(uint32_t root, uint64_t stored)
{
    return (void *)(root * UINT64_C(0x9e3779b97f4a7c15) + stored);
}

static uint32_t stack_of(struct builder *builder, uint32_t root, uint64_t stored)
{
    uint32_t stack = root;

    for (; stored; stored = reader_stack(builder->reader, stored).parent) {
        void *known = g_hash_table_lookup(builder->stacks, stack_key(root, stored));

        if (known) {
            stack = GPOINTER_TO_UINT(known);
            break;
        }
        g_array_append_val(builder->unknown, stored);
    }
    if (!builder->unknown->len)
        return stack;
    for (guint i = builder->unknown->len; i-- > 0;) {
        stored = g_array_index(builder->unknown, uint64_t, i);
        stack = profile_push(builder->profile, stack,
                             frame_of(builder, reader_stack(builder->reader, stored).frame));
        g_hash_table_insert(builder->stacks, stack_key(root, stored), GUINT_TO_POINTER(stack));
    }
    g_array_set_size(builder->unknown, 0);
    return stack;
}

static void add_sample(void *context, const struct stored_sample *sample)
{
    struct builder *builder = context;

    if (!sample->count && !sample->amount)
        return;
    struct profile *profile = builder->profile;
    struct measure measure = profile_weigh(profile, sample->count, sample->amount);

    uint32_t root = label_root(builder, root_of(builder, &sample->thread), sample->labels);

    profile_add_labelled_at(profile, stack_of(builder, root, sample->stack),
                            profile_intern_labels(profile, sample->labels), measure,
                            sample->from_ns);
    resampling_add(&profile->info.resampling, measure.weight,
                   profile_weigh(profile, sample->count_step, sample->amount_step).weight);
}

int store_read_profile(struct store_reader *reader, const struct store_query *query,
                       struct profile *profile, struct error *error)
{
    const struct selection *selection = query->selection;
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) unknown = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct builder builder = {reader, selection, profile, frames, stacks, unknown};
    struct store_query detailed = *query;
    struct store_coverage coverage;

    if (profile->info.keeps_times && !detailed.step_ns)
        detailed.step_ns = detail_for(selection);
    int result = store_read_coverage(reader, &detailed, &coverage, error);

    if (result < 0)
        return result;
    profile_set_kind(profile, selection->kind, selection->weight == WEIGHT_COUNT,
                     coverage.period_ns);
    profile->info.from_ns = selection->from_ns;
    profile->info.to_ns = selection->to_ns;
    profile->info.lost_share = coverage.lost_share;
    result = store_read_samples(reader, &detailed, add_sample, &builder, error);
    if (result == 0 && profile->info.keeps_times)
        profile_sort_samples(profile);
    return result;
}
