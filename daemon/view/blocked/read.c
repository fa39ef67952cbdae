/* Fills a list of blocked threads from a store's long waits. */
#include "view/blocked/blocked.h"
#include "view/common/own_frames.h"
#include "view/common/stack_cache.h"

struct blocked_reading {
    struct ranking *rows;
    struct stack_cache *stacks;
    struct own_frames *own;
};

static void add_wait(void *context, const struct stored_sample *wait)
{
    const struct blocked_reading *reading = context;
    double wait_ns = (double)(wait->to_ns - wait->from_ns);
    stack_cache_weigh(reading->stacks, wait->stack, wait_ns);
    if (!stack_cache_selects(reading->stacks, &wait->thread, wait->stack))
        return;
    struct blocked_row row = {
        .ranked.weight = ranking_weigh_wait(wait_ns, wait->purpose == PURPOSE_STALLED),
        .thread = wait->thread,
        .since_ns = wait->from_ns,
        .state = wait->state,
        .reason = wait->reason,
        .stack = stack_cache_text(reading->stacks, wait->stack),
        .wait_ns = wait_ns,
        .is_at_least = wait->is_older,
        .purpose = wait->purpose,
        .object = wait->object,
        .function = own_frames_find(reading->own, wait->stack),
        .lock = wait->lock,
        .holder = wait->holder,
        .is_held_by_process = wait->is_held_by_process,
    };
    blocked_set_row(reading->rows, &row);
}

static int64_t end_of_collection_ns(const GArray *covered)
{
    return covered->len ? g_array_index(covered, struct quality_span, covered->len - 1).to_ns : 0;
}

int blocked_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct blocked *blocked = answer;
    const struct store_query query = {blocked->answer.selection};
    g_autoptr(StackCache) stacks = stack_cache_new(source->reader, query.selection);
    g_autoptr(OwnFrames) own = own_frames_new(source->reader);
    struct blocked_moment *moment = blocked_add_moment(
        blocked, source->reader, end_of_collection_ns(blocked->answer.quality.covered));
    answer_charge_rows(answer, source, moment->rows, sizeof(struct blocked_row),
                       ANSWER_JSON_ROW_BYTES + ANSWER_JSON_STACK_BYTES);
    int result = store_read_blocked(source->reader, &query, add_wait,
                                    &(struct blocked_reading){moment->rows, stacks, own}, error);
    stack_cache_report_quality(stacks, &moment->stacks);
    return result ?: stack_cache_status(stacks, error);
}
