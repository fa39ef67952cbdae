/* Fills a profile, and its baseline, from a store or from remote stacks. */
#include "view/stacks/stacks.h"

int stacks_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct stacks *stacks = answer;
    const struct remote_stacks *remote = source->remote;
    const struct store_query query = {stacks->answer.selection, .cost = stacks->cost};
    int result =
        remote ? remote->read_profile(remote->context, query.selection, stacks->profile, error)
               : store_read_profile(source->reader, &query, stacks->profile, error);
    if (result < 0)
        return result;
    quality_read_profile(&stacks->answer.quality, stacks->profile);
    return stacks->base ? answer_fill(&stacks->base->answer, source, error) : 0;
}
