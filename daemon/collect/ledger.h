/* Turns one thread's reports into the store's activity, so that each nanosecond is booked once and
 * in its own bucket. A census copies counters that go on growing, so the ledger remembers how much
 * of them it has booked. A thread that stays blocked becomes one open wait. */
#pragma once

#include <stdbool.h>

#include "bpf/records.h"
#include "collect/journal.h"

/* All zero for a thread that has not reported yet. */
struct ledger {
    /* The last counters seen, with the time booked since their last event added to their state. */
    struct thread_counters booked;
    bool counting;
    bool idle; /* the store has an open wait from the end of what is booked */
};

enum ledger_result {
    LEDGER_BOOKED,
    LEDGER_STALE, /* a later report has covered it */
    LEDGER_EARLY, /* a report that belongs before it has not come: ask again, and `insist` */
};

enum ledger_result ledger_book(struct ledger *ledger, const struct journal *journal,
                               const struct store_thread *thread,
                               const struct thread_report *report, bool insist);

/* Call it after a census that began at `census_ns`: a blocked thread that it passed over is still
 * blocked. */
void ledger_extend(struct ledger *ledger, const struct journal *journal,
                   const struct store_thread *thread, uint64_t census_ns);

/* Stops counting a thread that has gone. Reports from before `end_ns` are stale from then on. */
void ledger_close(struct ledger *ledger, const struct journal *journal,
                  const struct store_thread *thread, uint64_t end_ns);

enum wait_state ledger_wait_state(enum thread_state state);
