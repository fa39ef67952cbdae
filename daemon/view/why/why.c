/* Makes, reads, merges and finishes the answer, by handing each step on. */
#include "view/why/why.h"

enum {
    MIN_QUALITY_SAMPLES = 50
};

static void init(void *answer)
{
    struct why *why = answer;

    why->findings = answer_new(&findings_view, why->answer.selection, FORM_JSON);
    why->notes = g_ptr_array_new_with_free_func(g_free);
    why->parts = ranking_new(sizeof(struct time_part), NULL);
    why->changes = ranking_new(sizeof(struct time_change), NULL);
}

static void clear(void *answer)
{
    struct why *why = answer;

    answer_free(&why->findings->answer);
    g_clear_pointer(&why->comparison, comparison_free);
    if (why->recent)
        answer_free(&why->recent->answer);
    g_free(why->summary);
    g_ptr_array_unref(why->notes);
    ranking_free(why->parts);
    ranking_free(why->changes);
}

/* The whole range comes first, so that it stands if there is no room or time for the rest. */
static int read_answers(void *answer, const struct answer_source *source, struct error *error)
{
    struct why *why = answer;
    int result = answer_fill(&why->findings->answer, source, error);

    if (result < 0)
        return result;
    result = why_read_recent(why, source, error)
                 ?: comparison_read(why->answer.selection, source, &why->comparison, error);
    if (result != -EFBIG && result != -ETIMEDOUT && result != -ETIME)
        return result;
    g_ptr_array_add(why->notes, g_strdup("There was too much to compare with an earlier time. "
                                         "Select fewer processes, or a shorter range."));
    return 0;
}

static int merge(void *sum, const void *term, struct error *error)
{
    return answer_merge(&((struct why *)sum)->findings->answer,
                        &((const struct why *)term)->findings->answer, error);
}

static int finish(void *answer, struct error *error)
{
    struct why *why = answer;
    struct quality own = why->answer.quality;

    why->findings->comparison = why->comparison;

    int result = answer_finish(&why->findings->answer, error);

    if (result < 0)
        return result;
    why_add_recent(why);
    why_find_parts(why);
    why_find_changes(why);
    why_summarize(why);
    why->answer.quality = why->findings->answer.quality;
    why->findings->answer.quality = own;
    /* "25% has no name" would be one sample of four. */
    why->answer.quality.stacks.is_known &= why->answer.quality.samples >= MIN_QUALITY_SAMPLES;
    return 0;
}

const struct view why_view = {
    .name = "why",
    .sources = STORE_FROM_SAMPLES | STORE_FROM_WAKERS | STORE_FROM_DELAYS | STORE_FROM_COUNTERS,
    .title = "What stands out, and where the time went",
    .size = sizeof(struct why),
    .limits = {[FORM_JSON] = 12, [FORM_TEXT] = 6},
    .init = init,
    .clear = clear,
    .read = read_answers,
    .merge = merge,
    .finish = finish,
    .add_json = why_add_json,
    .write_text = why_write_text,
};
