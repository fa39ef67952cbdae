/* Fills a profile, and its baseline. */
#include "view/stacks/stacks.h"

#include "base/clock.h"

/* For the formats that have a line of their own for it, such as an SVG's subtitle. */
static void note_what_is_missing(struct profile_info *info, const struct answer *answer)
{
    int64_t gaps_ns = quality_gaps_ns(&answer->quality);
    info->pending_share = answer->quality.pending_share;
    info->thinned_share = answer->quality.thinned_share;
    /* A range in whole milliseconds begins and ends just outside what was collected. */
    if (gaps_ns > 2 * NS_PER_MS)
        info->gap_share =
            (double)gaps_ns / (double)(answer->selection->to_ns - answer->selection->from_ns);
}

int stacks_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct stacks *stacks = answer;
    const struct store_query query = {stacks->answer.selection, .cost = stacks->cost};
    int result = store_read_profile(source->reader, &query, stacks->profile, error);
    if (result < 0)
        return result;
    note_what_is_missing(&stacks->profile->info, &stacks->answer);
    quality_read_profile(&stacks->answer.quality, stacks->profile);
    return stacks->base ? answer_fill(&stacks->base->answer, source, error) : 0;
}
