/* Makes, merges and finishes the answers that hold a profile. */
#include "view/stacks/stacks.h"

#include "format/format.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "view/stacks/baseline.h"

/* Measured from the peak memory of queries: the profile, its filtered copy and the writer's arrays.
 */
enum {
    FRAME_BYTES = 1024,
    STACK_BYTES = 170,
    SAMPLE_BYTES = 96,
    DIFF_STACK_BYTES = 60, /* more, for finding its changes */
    MANY_ROWS = 5000       /* a table with a higher limit may have a row for every frame */
};

static struct profile_cost estimate_cost(const struct answer *answer, const struct format *format)
{
    const struct selection *selection = answer->selection;
    /* Once reordered, stacks may share no node at all. */
    bool reorders = selection->invert || selection->type_at == TYPE_AT_ROOT;
    size_t stack_bytes =
        STACK_BYTES + (format ? format->stack_bytes : 0) + (selection->base ? DIFF_STACK_BYTES : 0);

    return (struct profile_cost){
        .frame_bytes = FRAME_BYTES + (answer->limit > MANY_ROWS ? ANSWER_JSON_ROW_BYTES : 0),
        .stack_bytes = reorders ? STACK_BYTES : stack_bytes,
        .path_frame_bytes = (format ? format->path_frame_bytes : 0) + (reorders ? stack_bytes : 0),
        .sample_bytes = SAMPLE_BYTES,
        .profiles = selection->base ? 2 : 1,
    };
}

static void init(void *answer)
{
    struct stacks *stacks = answer;
    const struct selection *base = stacks->answer.selection->base;
    const struct format *format = format_find(stacks->answer.selection->format, NULL);
    stacks->profile = profile_new();
    stacks->profile->info.keeps_times = format && format->uses_times;
    stacks->cost = estimate_cost(answer, format);
    if (!base)
        return;
    stacks->base = answer_new(&profile_view, base, FORM_STACKS);
    stacks->base->cost = stacks->cost;
}

static void clear(void *answer)
{
    struct stacks *stacks = answer;
    g_clear_pointer(&stacks->profile, profile_free);
    if (stacks->base)
        answer_free(&stacks->base->answer);
    stacks->base = NULL;
    g_clear_pointer(&stacks->baseline, baseline_free);
}

static int choose_baseline(void *answer, const struct answer_source *source, struct error *error)
{
    struct stacks *stacks = answer;
    struct baseline *baseline = NULL;
    int result = baseline_choose(stacks->answer.selection, source->reader,
                                 stacks->answer.form == FORM_JSON, &baseline, error);
    if (result == 0 && baseline->selection) {
        clear(stacks);
        stacks->answer.selection = baseline->selection;
        init(stacks);
    }
    stacks->baseline = baseline;
    return result;
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct stacks *sum = sum_data;
    const struct stacks *term = term_data;
    int result = profile_merge(sum->profile, term->profile, MERGE_SUM, error);
    sum->profile->info.from_ns = sum->answer.selection->from_ns;
    sum->profile->info.to_ns = sum->answer.selection->to_ns;
    sum->profile->info.lost_share = sum->answer.quality.lost_share;
    if (result == 0 && sum->base && term->base)
        result = answer_merge(&sum->base->answer, &term->base->answer, error);
    return result;
}

static int join_baseline(struct stacks *stacks, struct error *error)
{
    struct profile_info *info = &stacks->profile->info;
    double covered_ns = quality_sampled_ns(&stacks->answer.quality);
    double base_covered_ns = quality_sampled_ns(&stacks->base->answer.quality);
    if (base_covered_ns == 0)
        quality_note(&stacks->answer.quality, "Nothing was collected in the baseline's range.");
    else if (stacks->base->answer.quality.lost_share > 0)
        quality_note(&stacks->answer.quality, "Some of the baseline's samples were lost.");
    if (info->inuse_sources && info->inuse_sources != stacks->base->profile->info.inuse_sources)
        quality_note(&stacks->answer.quality,
                     "The baseline's live memory has another source, or none, so a change need not "
                     "be growth.");
    int result = profile_merge(stacks->profile, stacks->base->profile, MERGE_BASELINE, error);
    g_clear_pointer(&stacks->base->profile, profile_free);

    /* The two sides compare by the time that was collected, so that neither a gap nor a loss
     * reads as idleness. */
    double range_ns = (double)(info->to_ns - info->from_ns);
    if (base_covered_ns > 0 && covered_ns > 0)
        info->base_duration_ns = (int64_t)MIN(range_ns * base_covered_ns / covered_ns, 0x1p62);
    return result;
}

static int finish(void *answer, struct error *error)
{
    struct stacks *stacks = answer;
    int result = stacks->base ? join_baseline(stacks, error) : 0;
    /* A diff that was merged from parts has not described its baseline yet. */
    if (result == 0 && stacks->base && !stacks->baseline && stacks->answer.view == &diff_view)
        result = baseline_choose(stacks->answer.selection, NULL, false, &stacks->baseline, error);
    /* A format of profiles filters by itself, since each keeps other details. */
    if (result < 0 || stacks->answer.form == FORM_STACKS)
        return result;
    g_autoptr(Profile) whole = stacks->profile;
    stacks->profile =
        profile_filter(whole, stacks->answer.selection, KEEP_ROWS | KEEP_FRACTIONS, error);
    return stacks->profile ? 0 : -E2BIG;
}

#define STACKS_VIEW                                                                                \
    .size = sizeof(struct stacks), .init = init, .clear = clear, .read = stacks_read,              \
    .merge = merge, .finish = finish

const struct view profile_view = {
    STACKS_VIEW,
    .name = "profile",
    .write_stacks = stacks_write,
};

const struct view functions_view = {
    STACKS_VIEW,
    .name = "functions",
    .title = "Functions by weight",
    .limits = {[FORM_JSON] = 1000, [FORM_TEXT] = 30},
    .add_json = functions_add_json,
    .write_text = functions_write_text,
};

/* Its text is that of the `text` format of profiles. */
const struct view diff_view = {
    STACKS_VIEW,
    .name = "diff",
    .limits = {[FORM_JSON] = 100},
    .prepare = choose_baseline,
    .add_json = diff_add_json,
    .write_stacks = stacks_write,
};
