/* Fills the scheduler's answer from a store's counters. */
#include "view/scheduler/scheduler.h"

int scheduler_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct scheduler *scheduler = answer;
    const struct store_query query = {scheduler->answer.selection};
    return store_read_activity(source->reader, &query, STORE_COUNTERS | STORE_LATENCY, threads_add,
                               &scheduler->threads, error);
}
