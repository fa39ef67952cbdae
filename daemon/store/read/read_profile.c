/* Fills a profile with stored samples. They are first added up by stack, so that the tree is built
 * once for each stack and not for each sample. */
#include "store/read/build_profile.h"
#include "store/read/select.h"

enum {
    ENTRY_BYTES = 320, /* an entry and its index take a quarter of this */
    ROOT_BYTES = 256
};

struct profile_reading {
    struct profile_build build;
    const struct selection *selection;
    struct profile *profile;
    size_t max_entries;
    struct stored_thread thread; /* the last one, whose root is: */
    uint32_t root;
};

static uint32_t push_name(struct profile_build *build, uint32_t parent, enum frame_kind kind,
                          const char *name)
{
    guint known = build->roots->stacks->len;
    uint32_t root =
        profile_push(build->roots, parent, profile_intern_name(build->roots, kind, name));

    if (root >= known)
        store_reader_charge(build->reader, ROOT_BYTES);
    return root;
}

static uint32_t thread_root(struct profile_reading *reading, const struct stored_thread *thread)
{
    bool by_thread = selection_groups_threads(reading->selection);

    if (thread->process == reading->thread.process &&
        (!by_thread || thread->name == reading->thread.name))
        return reading->root;
    reading->thread = *thread;
    reading->root = push_name(&reading->build, STACK_ROOT, FRAME_PROCESS,
                              stored_process_name(thread->process, reading->selection));
    if (by_thread) {
        g_autofree char *name = selection_group_name(reading->selection, thread->name);

        reading->root = push_name(&reading->build, reading->root, FRAME_THREAD, name);
    }
    return reading->root;
}

static uint32_t sample_root(struct profile_reading *reading, const struct stored_sample *sample)
{
    uint32_t root = thread_root(reading, &sample->thread);

    if (reading->selection->group_object)
        return push_name(&reading->build, root, FRAME_LABEL,
                         wait_object_group_name(sample->object));
    if (!reading->selection->group_label)
        return root;
    g_autofree char *name = label_set_group_name(sample->labels, reading->selection->group_label);

    return push_name(&reading->build, root, FRAME_LABEL, name);
}

static void add_sample(void *context, const struct stored_sample *sample)
{
    struct profile_reading *reading = context;
    struct sample_set *samples = &reading->build.samples;

    if (sample->source)
        reading->profile->info.inuse_sources |= 1U << sample->source;
    if ((!sample->count && !sample->amount) || reading->build.reader->sql.failure)
        return;
    struct measure measure = profile_weigh(reading->profile, sample->count, sample->amount);
    double step = profile_weigh(reading->profile, sample->count_step, sample->amount_step).weight;

    sample_set_add(samples, &(struct sample_entry){
                                .stack = sample->stack,
                                .labels = sample->labels,
                                .time_ns = sample->from_ns,
                                .root = sample_root(reading, sample),
                                .weight = measure.weight,
                                .count = measure.count,
                                .drawn = step > 0 ? measure.weight : 0,
                                .variance = measure.weight * step,
                            });
    if (samples->entries->len < reading->max_entries)
        return;
    profile_build_shrink(&reading->build, reading->max_entries / 2);
    /* Each root keeps an entry, so too many roots leave nothing to shrink. */
    if (samples->entries->len > reading->max_entries / 4 * 3)
        reader_refuse_over_budget(reading->build.reader);
}

static int read_samples(struct store_reader *reader, const struct store_query *query,
                        struct profile *profile, struct error *error)
{
    g_autoptr(Profile) roots = profile_new();
    struct profile_reading reading = {
        .build = {reader, query, .roots = roots},
        .selection = query->selection,
        .profile = profile,
        .max_entries = reader_budget_left(reader) / ENTRY_BYTES / MAX(query->cost.profiles, 1),
    };

    sample_set_init(&reading.build.samples, profile->info.keeps_times);
    if (store_read_samples(reader, query, add_sample, &reading, error) == 0)
        profile_build_finish(&reading.build, profile);
    sample_set_clear(&reading.build.samples);
    return sql_status(&reader->sql, error);
}

int store_read_profile(struct store_reader *reader, const struct store_query *query,
                       struct profile *profile, struct error *error)
{
    const struct selection *selection = query->selection;
    struct store_query detailed = *query;
    struct store_coverage coverage;

    detailed.is_narrow = true;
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
    result = read_samples(reader, &detailed, profile, error);
    if (result == 0 && profile->info.keeps_times)
        profile_sort_samples(profile);
    return result;
}
