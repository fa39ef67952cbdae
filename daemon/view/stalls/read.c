/* Finds the longest waits in a store, holding no more than twice the limit at a time. */
#include "view/stalls/stalls.h"

struct stalls_reading {
    struct stalls *stalls;
    struct stack_cache *stacks;
    bool hides_idle;
    int64_t shortest_ns; /* of a full list */
};

static void add_wait(void *context, const struct stored_wait *wait)
{
    struct stalls_reading *reading = context;
    struct stalls *stalls = reading->stalls;
    const struct selection *range = stalls->answer.selection;
    bool is_earlier = wait->from_ns < range->from_ns;
    if (!stack_cache_selects(reading->stacks, &wait->thread, wait->stack))
        return;
    if (reading->hides_idle && wait->purpose == PURPOSE_IDLE) {
        stalls->idle++;
        stalls->idle_earlier += is_earlier;
        return;
    }
    stalls->found++;
    stalls->found_earlier += is_earlier;
    stack_cache_weigh(reading->stacks, wait->stack,
                      (double)(MIN(wait->from_ns + wait->length_ns, range->to_ns) -
                               MAX(wait->from_ns, range->from_ns)));
    if (stored_wait_is_sampled(wait))
        stalls->sampled_below_ns = MAX(stalls->sampled_below_ns, wait->weight_ns);
    if (wait->length_ns < reading->shortest_ns)
        return;
    g_array_append_vals(stalls->waits, &(struct timed_wait){*wait}, 1);
    if (stalls->waits->len < 2 * stalls->answer.limit)
        return;
    stalls_keep_longest(stalls);
    reading->shortest_ns =
        g_array_index(stalls->waits, struct timed_wait, stalls->waits->len - 1).wait.length_ns;
}

int stalls_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct stalls *stalls = answer;
    struct selection selection = *stalls->answer.selection;
    g_autoptr(StackCache) stacks = stack_cache_new(source->reader, &selection);
    struct stalls_reading reading = {
        stalls, stacks, selection.hide_idle || !selection_has(&selection, "hide_idle")};

    /* They are counted here, rather than left out by the reader. */
    selection.hide_idle = false;
    int result = timed_waits_check_detail(answer, source->reader, error)
                     ?: store_read_waits(source->reader, &selection, add_wait, &reading, error);
    if (result < 0)
        return result;
    stalls_keep_longest(stalls);
    store_reader_charge(source->reader, (size_t)stalls->waits->len *
                                            (ANSWER_JSON_ROW_BYTES + 2 * ANSWER_JSON_STACK_BYTES));
    stack_cache_report_quality(stacks, &stalls->answer.quality.stacks);
    return timed_waits_complete(stalls->waits, answer, source->reader, stacks, error);
}
