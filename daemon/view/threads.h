/* Each thread's exact counters over a range: what the scheduler and tenancy views start from. */
#pragma once

#include "view/answer.h"
#include "view/common/ranking.h"

/* The most that Linux supports. A higher number in a store is damage, and is left out. */
enum {
    THREADS_MAX_CPUS = 8192
};

struct thread_row {
    struct ranked ranked;
    struct stored_thread thread; /* with its latest name; a pool has its label, and tid 0 */
    int64_t named_ns;
    uint64_t count; /* of threads */
    struct store_counters counters;
    GArray *cpu_ns; /* uint64_t by the CPU's number, or NULL */
};

struct ranking *threads_new(void);
struct row_key threads_key(const struct stored_thread *thread);

/* A store_activity_visitor, whose context is the ranking. */
void threads_add(void *threads, const struct stored_activity *activity);

/* Merges pools if the selection asks for it, and weighs each row by its time on CPU plus
 * `runnable_share` of its time in the run queue. Returns a new ranking. */
struct ranking *threads_group(struct ranking *threads, const struct selection *selection,
                              double runnable_share);

void thread_row_add(struct thread_row *sum, const struct thread_row *term);

/* Sets `threads`, `omitted`, and `rest`: the sum of the omitted rows, or null. */
void threads_answer(struct answer *answer, struct ranking *threads, row_describer *describe);
