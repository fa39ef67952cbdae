/* The threads that the kernel has reported on: their names, accounted time and long waits. */
#pragma once

#include "collect/common/process_registry.h"
#include "collect/stacks/resolver.h"
#include "collect/threads/thread_accounting.h"

struct thread_table;

/* A wait with a stack that the store holds open. */
struct open_wait {
    uint64_t start_ns; /* 0 if there is none */
    uint64_t end_ns;   /* 0 until a report shows that the thread has moved on */
    bool was_hurried;  /* its stack lacks names that may come */
};

/* Timed waits that repeat, and that the store holds open as one. */
struct open_repeats {
    uint64_t since_ns;    /* 0 if there are none */
    uint64_t seen_ns;     /* they went on until at least then */
    uint64_t over_ns;     /* when a report showed that they had ended; or 0 */
    uint64_t reported_ns; /* the time of the latest report, and the `repeated_ns` that it had */
    uint64_t reported_since_ns;
};

struct tracked_thread {
    struct thread_key key;
    struct store_thread stored; /* with its latest name */
    struct open_wait open_wait;
    struct open_repeats repeats;
    uint64_t closed_wait_ns; /* the start of the last one that was closed */
    uint64_t waits_done_ns;  /* waits that began before this are known to have ended */
    struct thread_accounting accounting;
    uint64_t seen_ns;
    uint64_t ended_ns;
};

/* A thread's name at the time of one record. */
struct thread_name {
    const char *text; /* the runtime's, or else `comm` */
    char comm[COMM_BYTES + 1];
};

/* The arguments must outlive the table. */
struct thread_table *thread_table_new(struct store_writer *writer, const struct timebase *timebase,
                                      struct process_registry *registry, struct resolver *resolver);
void thread_table_free(struct thread_table *threads);

/* Returns the thread that a record is about, which is valid until the next thread poll ends. */
struct tracked_thread *thread_table_get(struct thread_table *threads, struct process *process,
                                        const struct record_header *header,
                                        struct thread_name *then);

void thread_table_report(struct thread_table *threads, struct process *process,
                         const struct thread_report *report);

/* Returns whether this thread poll has to report every thread, because a report was missed. */
bool thread_table_begin_poll(struct thread_table *threads, bool reports_were_lost);
void thread_table_end_poll(struct thread_table *threads, uint64_t began_ns);

/* At the end of a run: if the reported thread is still in its stored wait, leaves that for the
 * store to end with the run. Ended any earlier, it would not be among the threads that are blocked
 * then. */
void thread_table_leave_wait_open(struct thread_table *threads, const struct thread_report *report);

void thread_table_close_wait(struct thread_table *threads, struct tracked_thread *thread,
                             uint64_t end_ns);

/* Opens a STORE_WAIT_REPEATED, which a record from `seen_ns` has shown. */
void thread_table_open_repeats(struct thread_table *threads, struct tracked_thread *thread,
                               const struct store_wait *wait, uint64_t since_ns, uint64_t seen_ns);

/* Notes that the repeats from `since_ns`, if they are open, lasted until `end_ns`. */
void thread_table_extend_repeats(struct thread_table *threads, struct tracked_thread *thread,
                                 uint64_t since_ns, uint64_t end_ns, bool is_last);

/* Closes the waits that ended before `before_ns`, whose last sample must then have been lost. */
void thread_table_close_ended_waits(struct thread_table *threads, uint64_t before_ns);

/* Forgets every thread, at the end of a run. */
void thread_table_clear(struct thread_table *threads);

/* Whether the process of `thread` has a thread in scope. Sets `thread` to that one, which makes the
 * next call quick. */
bool thread_table_find_live(const struct thread_table *threads, struct thread_key *thread);

size_t thread_table_count(const struct thread_table *threads);
