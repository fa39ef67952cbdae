/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two passes over all threads, for those that no hook will hear from. The census copies out the
 * counters that changed. The sweep takes the stacks of long waits, once each; it reads user memory,
 * which can sleep, so the collector runs it on a thread of its own and only when stacks are due. */
#pragma once

#include "bpf/contention.h"
#include "bpf/scope.h"
#include "bpf/stack.h"

#define CENSUS_ATTEMPTS 8
#define IMPATIENCE_MIN_NS 50000000ULL
#define IMPATIENCE_MAX_NS 1000000000ULL

struct census_orders census_orders;
struct census_orders sweep_orders;
/* Each pass runs on one thread at a time. */
static struct thread_report census_report;
static struct sample_record sweep_record;

static __always_inline bool stack_is_due(const struct thread *thread,
                                         const struct census_orders *orders, __u64 now)
{
    __u64 since_ns = thread->counters.since_ns;
    __u64 patience_ns = 2 * thread->blocked.usual_ns + IMPATIENCE_MIN_NS;

    if (thread->counters.state == THREAD_RUNNING)
        return false;
    if (thread->wait.swept_ns == since_ns)
        return thread->wait.swept_at_ns >= orders->retake.first_ns &&
               thread->wait.swept_at_ns <= orders->retake.last_ns;
    if (since_ns < orders->stack_before_ns ||
        (thread->wait.found && since_ns == thread->wait.start_ns))
        return true;
    if (patience_ns > IMPATIENCE_MAX_NS)
        patience_ns = IMPATIENCE_MAX_NS;
    return orders->flags & CENSUS_IMPATIENT && since_ns + patience_ns < now;
}

static __always_inline bool counters_are_whole(const struct thread_counters *counters)
{
    __u64 end_ns = counters->begin_ns;

    for (int state = 0; state < THREAD_STATES; state++)
        end_ns += counters->state_ns[state];
    return end_ns == counters->since_ns;
}

/* Fails when the reader's buffer is full, and the kernel then offers the same task again. */
static __always_inline bool census_send(struct bpf_iter__task *context, struct thread *thread,
                                        struct task_struct *task, enum report_cause cause)
{
    struct thread_report *report = &census_report;

    for (int attempt = 0; attempt < CENSUS_ATTEMPTS; attempt++) {
        thread_fill_report(thread, task, bpf_ktime_get_ns(), cause, report);
        if (counters_are_whole(&report->counters))
            break;
    }
    if (bpf_seq_write(context->meta->seq, report, sizeof(*report)))
        return false;
    thread->census_mark = report->counters.since_ns * THREAD_STATES + report->counters.state;
    return true;
}

static __always_inline bool census_is_news(const struct thread *thread)
{
    const struct thread_counters *counters = &thread->counters;

    return counters->state < THREAD_SLEEPING || census_orders.flags & CENSUS_EVERYONE ||
           thread->census_mark != counters->since_ns * THREAD_STATES + counters->state;
}

SEC("iter/task")
int census(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    bool included = !(census_orders.flags & CENSUS_DISMISS);
    struct thread *thread;

    if (!task)
        return 0;
    if (census_orders.flags & CENSUS_RESCOPE) {
        bool followed = scope_is_followed(task) || (!whole_host && scope_has_ancestor(task));

        included = scope_includes(task, followed);
        scope_admit(task, followed, included, bpf_ktime_get_ns());
    }
    thread = thread_watched(task);
    if (!thread)
        return 0;
    if (!included) {
        thread->watched = !census_send(context, thread, task, REPORT_LAST);
        return 0;
    }
    if (census_is_news(thread) && !census_send(context, thread, task, REPORT_CENSUS))
        return 0;
    if (stack_is_due(thread, &census_orders, census_orders.time_ns))
        census_orders.stacks_due++;
    return 0;
}

static __always_inline void sweep_describe(struct thread *thread, struct task_struct *task,
                                           __u64 since_ns)
{
    struct wait_detail *detail = &sweep_record.wait;

    thread_describe(thread, task, bpf_ktime_get_ns(), RECORD_WAITING, &sweep_record.header);
    detail->start_ns = since_ns;
    detail->state = thread->counters.state;
    detail->in_iowait = thread->wait.in_iowait;
    detail->throttled_ns = quota_is_spent(task);
}

/* Writes one byte for each stack, which says whether the reader should wait for the ring to drain.
 */
SEC("iter.s/task")
int sweep(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 ring_index = SWEEP_RING;
    void *ring = bpf_map_lookup_elem(&sample_rings, &ring_index);
    struct thread *thread;
    __u64 since_ns;
    bool filling;

    if (!task || !ring)
        return 0;
    thread = thread_watched(task);
    if (!thread || !stack_is_due(thread, &sweep_orders, sweep_orders.time_ns))
        return 0;
    since_ns = thread->counters.since_ns;
    sweep_describe(thread, task, since_ns);
    thread->wait.swept_at_ns = sweep_record.header.time_ns;
    /* From here on the thread's own hooks keep this wait, unless it has already ended. */
    __sync_lock_test_and_set(&thread->wait.swept_ns, since_ns);
    if (*(volatile __u64 *)&thread->counters.since_ns != since_ns ||
        sweep_record.wait.state == THREAD_RUNNING)
        return 0;
    count(COUNTER_SWEPT_STACKS);
    /* The reader must pause only after a record that wakes the collector. */
    filling = ring_is_filling(ring);
    if (stack_output_task(task, ring, &sweep_record, sizeof(sweep_record), ring_flags(ring))) {
        thread->wait.swept_ns = 0;
        count(LOST_SWEPT_STACKS);
    }
    bpf_seq_write(context->meta->seq, &filling, sizeof(filling));
    return 0;
}
