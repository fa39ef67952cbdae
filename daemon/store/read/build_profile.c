/* Builds a profile from stored stacks. How large the tree gets is not known beforehand, so the
 * build stops when it reaches the budget, and starts again with fewer samples. */
#include "store/read/build_profile.h"

#include "profile/filter.h"
#include "store/read/memo.h"

enum {
    KNOWN = 1 << 8, /* these two lie above the bits of filter_match_frame() */
    IS_FUNCTION = 1 << 9,
    LABELLED_BYTES = 256 /* of each stack's part for one label set, in all its copies */
};

/* Follows stored stacks outwards until it meets one that it has worked out before. */
struct translator {
    struct store_reader *reader;
    const struct selection *selection;
    const struct profile *roots;
    struct memo_slot *stacks;
    struct memo_slot *frames;
    GArray *unknown; /* struct stack_link, innermost first */
};

struct stack_link {
    uint64_t stack;
    uint64_t frame;
};

static struct translator translator_new(const struct profile_build *build)
{
    return (struct translator){build->reader, build->query->selection,
                               build->roots,  memo_new(),
                               memo_new(),    g_array_new(false, false, sizeof(struct stack_link))};
}

static void translator_clear(struct translator *translator)
{
    g_free(translator->stacks);
    g_free(translator->frames);
    g_array_unref(translator->unknown);
}

typedef struct translator Translator;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Translator, translator_clear)

/* Lists the stack's unknown links, and returns the value of the stack below them, or 0. */
static uint32_t find_known(struct translator *translator, uint32_t root, uint64_t stack)
{
    uint32_t known = 0;

    translator->unknown->len = 0;
    while (!(known = memo_get(translator->stacks, root, stack)) && stack) {
        struct stack_node node = reader_stack(translator->reader, stack);
        struct stack_link link = {stack, node.frame};

        g_array_append_val(translator->unknown, link);
        stack = node.parent;
    }
    return known;
}

static uint32_t match_frame(struct translator *translator, const struct frame *frame)
{
    struct error error;
    int bits = filter_match_frame(translator->selection, frame, &error);

    if (bits < 0)
        sql_fail(&translator->reader->sql, bits, error.message);
    return KNOWN | (uint32_t)MAX(bits, 0) |
           (filter_is_function(translator->selection, frame) ? IS_FUNCTION : 0);
}

static bool is_shown(void *context, const struct sample_entry *entry)
{
    struct translator *translator = context;
    uint32_t bits = find_known(translator, entry->root, entry->stack);

    if (!bits) {
        for (uint32_t id = entry->root; id; id = profile_stack(translator->roots, id)->parent)
            bits |= match_frame(translator, profile_leaf(translator->roots, id));
        memo_set(translator->stacks, entry->root, 0, bits);
    }
    for (guint i = translator->unknown->len; i-- > 0 && !translator->reader->sql.failure;) {
        struct stack_link link = g_array_index(translator->unknown, struct stack_link, i);
        uint32_t own = memo_get(translator->frames, 0, link.frame)
                           ?: match_frame(translator, reader_frame(translator->reader, link.frame));

        bits |= own;
        memo_set(translator->frames, 0, link.frame, own);
        memo_set(translator->stacks, entry->root, link.stack, bits);
    }
    return filter_selects(translator->selection, bits) &&
           (!translator->selection->function || (bits & IS_FUNCTION));
}

/* Returns whether that removed any entries. */
static bool drop_unshown(struct profile_build *build)
{
    const struct selection *selection = build->query->selection;
    guint before = build->samples.entries->len;

    if (!selection->match->len && !selection->drop->len && !selection->function)
        return false;
    g_auto(Translator) translator = translator_new(build);

    sample_set_filter(&build->samples, is_shown, &translator);
    return build->samples.entries->len < before;
}

void profile_build_shrink(struct profile_build *build, size_t target)
{
    drop_unshown(build);
    sample_set_resample(&build->samples, target);
}

static uint32_t push_root(const struct profile *roots, uint32_t root, struct profile *profile)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    uint32_t stack = STACK_ROOT;

    profile_path(roots, root, path);
    for (guint i = 0; i < path->len; i++)
        stack = profile_push(
            profile, stack,
            profile_intern(profile, profile_frame(roots, g_array_index(path, uint32_t, i))));
    return stack;
}

static uint32_t push_stack(struct translator *translator, const struct sample_entry *entry,
                           struct profile *profile)
{
    uint32_t stack = find_known(translator, entry->root, entry->stack);

    if (!stack) {
        stack = push_root(translator->roots, entry->root, profile);
        memo_set(translator->stacks, entry->root, 0, stack);
    }
    for (guint i = translator->unknown->len; i-- > 0;) {
        struct stack_link link = g_array_index(translator->unknown, struct stack_link, i);
        uint32_t frame =
            memo_get(translator->frames, 0, link.frame)
                ?: 1 + profile_intern(profile, reader_frame(translator->reader, link.frame));

        stack = profile_push(profile, stack, frame - 1);
        memo_set(translator->frames, 0, link.frame, frame);
        memo_set(translator->stacks, entry->root, link.stack, stack);
    }
    return stack;
}

static bool fits(const struct profile_build *build, const struct profile *profile,
                 size_t path_frames)
{
    const struct profile_cost *cost = &build->query->cost;
    size_t bytes = profile->frames->len * cost->frame_bytes +
                   profile->stacks->len * cost->stack_bytes + path_frames * cost->path_frame_bytes +
                   profile->samples->len * cost->sample_bytes +
                   profile->labelled->len * (size_t)LABELLED_BYTES;

    /* A profile's answer can be large too, so a quarter of the budget is left for that. */
    return bytes <= reader_budget_left(build->reader) / 4 * 3 / MAX(cost->profiles, 1);
}

/* Returns how many entries fit. */
static guint add_entries(const struct profile_build *build, struct profile *profile)
{
    const GArray *entries = build->samples.entries;
    g_auto(Translator) translator = translator_new(build);
    size_t path_frames = 0;

    for (guint i = 0; i < entries->len && !build->reader->sql.failure; i++) {
        const struct sample_entry *entry = &g_array_index(entries, struct sample_entry, i);
        uint32_t stack = push_stack(&translator, entry, profile);

        if (profile_stack(profile, stack)->self.weight == 0 || entry->labels)
            path_frames += profile_stack(profile, stack)->depth;
        if (!fits(build, profile, path_frames))
            return i;
        profile_add_labelled_at(profile, stack, profile_intern_labels(profile, entry->labels),
                                (struct measure){entry->weight, entry->count}, entry->time_ns);
        if (entry->drawn > 0)
            resampling_add(&profile->info.resampling, entry->drawn, entry->variance / entry->drawn);
    }
    return entries->len;
}

void profile_build_finish(struct profile_build *build, struct profile *profile)
{
    const GArray *entries = build->samples.entries;

    for (guint fitting; (fitting = add_entries(build, profile)) < entries->len;) {
        guint before = entries->len;

        profile_clear(profile);
        /* The first entries share more of their stacks than as many from all over the set would. */
        if (!drop_unshown(build))
            sample_set_resample(&build->samples, (size_t)fitting * 4 / 5);
        if (entries->len == before)
            reader_refuse_over_budget(build->reader);
    }
}
