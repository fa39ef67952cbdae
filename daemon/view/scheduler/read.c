/* Fills the scheduler's answer from a store's counters. */
#include "view/scheduler/scheduler.h"

int scheduler_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct scheduler *scheduler = answer;
    const struct store_query query = {scheduler->answer.selection};
    answer_charge_rows(answer, source, scheduler->threads.by_thread, sizeof(struct thread_row),
                       ANSWER_JSON_ROW_BYTES * 3 / 2);
    return store_read_activity(source->reader, &query, STORE_COUNTERS | STORE_LATENCY, threads_add,
                               &scheduler->threads, error);
}
