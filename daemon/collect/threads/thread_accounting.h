/* Turns one thread's reports into the store's activity, so that each nanosecond is stored once and
 * in its own bucket. A thread poll copies counters that go on growing, so this remembers how much
 * of them is stored. A thread that stays blocked becomes one open wait. */
#pragma once

#include <stdbool.h>

#include "bpf/records/records.h"
#include "collect/common/timebase.h"
#include "store/writer.h"

/* All zero for a thread that has not reported yet. */
struct thread_accounting {
    /* The last counters seen, with the time stored since their last event added to their state. */
    struct thread_counters accounted;
    uint64_t stolen_ns; /* reported, and not yet taken off the time on the CPU */
    bool counting;
    bool idle; /* the store has an open wait from the end of what is stored */
};

/* Where one thread's time is written, and under which name. */
struct accounting_output {
    struct store_writer *writer;
    const struct timebase *timebase;
    const struct store_thread *thread;
};

enum thread_accounting_result {
    THREAD_ACCOUNTING_ADDED,
    THREAD_ACCOUNTING_STALE, /* a later report has covered it */
    THREAD_ACCOUNTING_EARLY, /* a report that belongs before it has not come: ask again, and
                                `insist` */
};

enum thread_accounting_result thread_accounting_add(struct thread_accounting *accounting,
                                                    const struct accounting_output *output,
                                                    const struct thread_report *report,
                                                    bool insist);

/* Call it after a thread poll that began at `poll_ns`: a blocked thread that it did not report is
 * still blocked. */
void thread_accounting_extend(struct thread_accounting *accounting,
                              const struct accounting_output *output, uint64_t poll_ns);

/* Stops counting a thread that has gone. Reports from before `end_ns` are stale from then on. */
void thread_accounting_close(struct thread_accounting *accounting,
                             const struct accounting_output *output, uint64_t end_ns);

enum wait_state thread_accounting_wait_state(enum thread_state state);
