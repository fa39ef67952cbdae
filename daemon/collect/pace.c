/* Gives each urgency a burst of prompt drains, and then a sustained rate. */
#include "collect/pace.h"

#include <glib.h>

#include "base/clock.h"

#define ROUTINE_GAP_NS NS_PER_SECOND
#define EAGER_GAP_NS (10 * NS_PER_MS)
#define BURST_DRAINS 50
/* A process that has loaded code may soon replace it, which BPF cannot see. So drains stay frequent
 * for a moment, unless new code comes all the time. */
#define WATCH_NS NS_PER_SECOND
#define WATCH_GAP_NS (100 * NS_PER_MS)
#define WATCH_MAX_DEBT_DRAINS 40

static const uint64_t sustained_gaps_ns[URGENCIES] = {
    [URGENT_CODE] = 400 * NS_PER_MS,
    [URGENT_FRAMES] = 100 * NS_PER_MS,
};

void pace_note_drain(struct pace *pace, uint64_t now_ns)
{
    pace->drained_ns = now_ns;
    for (size_t i = 0; i < URGENCIES; i++) {
        /* A drain that came early for another cause must not put off the next one further. */
        uint64_t limit_ns = now_ns + (BURST_DRAINS + 1) * sustained_gaps_ns[i];

        if (!__atomic_exchange_n(&pace->flags->is_raised[i], 0, __ATOMIC_SEQ_CST))
            continue;
        pace->paid_ns[i] = MIN(MAX(pace->paid_ns[i], now_ns) + sustained_gaps_ns[i], limit_ns);
        if (i == URGENT_CODE &&
            pace->paid_ns[i] < now_ns + WATCH_MAX_DEBT_DRAINS * sustained_gaps_ns[i])
            pace->watch_until_ns = now_ns + WATCH_NS;
    }
}

uint64_t pace_next_drain_ns(struct pace *pace, uint64_t now_ns)
{
    bool is_watching = pace->drained_ns < pace->watch_until_ns;
    uint64_t due_ns = pace->drained_ns + (is_watching ? WATCH_GAP_NS : ROUTINE_GAP_NS);

    if (pace->is_eager)
        return pace->drained_ns + EAGER_GAP_NS;
    for (size_t i = 0; i < URGENCIES; i++) {
        uint64_t burst_ns = BURST_DRAINS * sustained_gaps_ns[i];
        uint64_t allowed_ns = MAX(pace->paid_ns[i], burst_ns) - burst_ns;

        /* BPF raises its flag and then reads this one, so one of the two sees the other's. */
        __atomic_store_n(&pace->flags->is_awaited[i], allowed_ns <= now_ns, __ATOMIC_SEQ_CST);
        if (allowed_ns > now_ns || __atomic_load_n(&pace->flags->is_raised[i], __ATOMIC_SEQ_CST))
            due_ns = MIN(due_ns, allowed_ns);
    }
    return due_ns;
}
