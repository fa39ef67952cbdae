/* Each thread's exact counters over a range: what the scheduler and tenancy views start from. */
#pragma once

#include "format/table.h"
#include "view/common/answer.h"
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

struct threads {
    struct ranking *by_thread; /* of struct thread_row; NULL after threads_finish() */

    /* Set by threads_finish(). */
    struct ranking *groups; /* of struct thread_row: threads or pools */
    size_t shown;           /* how many of them are within the limit */
    struct thread_row rest; /* the sum of the others, without a process */
};

void threads_init(struct threads *threads);
void threads_clear(struct threads *threads);

/* A store_activity_visitor, whose context is a struct threads. */
void threads_add(void *threads, const struct stored_activity *activity);
bool threads_contain(const struct threads *threads, const struct stored_thread *thread);
void threads_merge(struct threads *sum, const struct threads *term);

/* Groups pools or titles if the selection asks for it, and ranks each row by its time on CPU plus
 * `runnable_share` of its time in the run queue. */
void threads_finish(struct threads *threads, const struct answer *answer, double runnable_share);

/* The rows to show: the heaviest, then `rest` if it has any thread. */
size_t threads_row_count(const struct threads *threads);
const struct thread_row *threads_row(const struct threads *threads, size_t index);

void thread_row_add(struct thread_row *sum, const struct thread_row *term);

/* Adds `threads`, `omitted`, and `rest`, which may be null. */
void threads_add_json(const struct threads *threads, row_describer *describe, json_t *json);

/* Three cells: PID, TID and name, with the number of threads if the row has many. */
void thread_row_add_cells(const struct thread_row *row, struct table *table);
