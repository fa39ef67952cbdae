/* Fills a table of wake-ups from a store. */
#include "view/common/stack_cache.h"
#include "view/wakers/wakers.h"

struct wakers_reading {
    struct wakers *wakers;
    struct stack_cache *stacks;
};

static void add_wakeup(void *context, const struct stored_wakeup *wakeup)
{
    const struct wakers_reading *reading = context;
    struct answer *answer = &reading->wakers->answer;
    unsigned reasons = answer->selection->reasons;
    if (reasons && !(reasons & 1U << wakeup->reason))
        return;
    stack_cache_weigh(reading->stacks, wakeup->stack, (double)wakeup->waited_ns);
    if (!stack_cache_selects(reading->stacks, &wakeup->thread, wakeup->stack))
        return;

    struct wakeup_row row = {
        .ranked.weight = (double)wakeup->waited_ns,
        .thread = wakeup->thread,
        .stack = stack_cache_text(reading->stacks, wakeup->stack),
        .reason = wakeup->reason,
        .context = wakeup->context,
        .waker = wakeup->waker,
        .waker_stack = stack_cache_text(reading->stacks, wakeup->waker_stack),
        .count = wakeup->count,
    };
    wakers_add(reading->wakers, &row);
    answer->quality.samples += (double)wakeup->count;
}

int wakers_read(void *answer, const struct answer_source *source, struct error *error)
{
    struct wakers *wakers = answer;
    const struct store_query query = {wakers->answer.selection};
    g_autoptr(StackCache) stacks = stack_cache_new(source->reader, query.selection);
    answer_charge_rows(answer, source, wakers->rows, 0,
                       ANSWER_JSON_ROW_BYTES + 2 * ANSWER_JSON_STACK_BYTES);
    int result = store_read_wakeups(source->reader, &query, add_wakeup,
                                    &(struct wakers_reading){wakers, stacks}, error);
    stack_cache_report_quality(stacks, &wakers->answer.quality.stacks);
    return result ?: stack_cache_status(stacks, error);
}
