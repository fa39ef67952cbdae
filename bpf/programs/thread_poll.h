/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two iterators over all threads, for threads that have no scheduler event to report on them.
 * thread_poll() copies out the counters that changed. take_blocked_stacks() takes the stack of each
 * long wait, once. It reads user memory, which can sleep, so the collector runs it on a separate
 * thread, and only when stacks are due. */
#pragma once

#include "bpf/programs/wait_target.h"
#include "bpf/threads/contention.h"
#include "bpf/threads/scope.h"

#define THREAD_POLL_ATTEMPTS 8
#define IMPATIENCE_MIN_NS 50000000ULL
#define IMPATIENCE_MAX_NS 1000000000ULL

struct thread_poll_orders thread_poll_orders;
struct thread_poll_orders blocked_stacks_orders;
/* Each pass runs on one thread at a time. */
static struct thread_report thread_poll_report;
static struct wait_scratch blocked_stack;

static __always_inline bool is_to_retake(const struct thread *thread,
                                         const struct thread_poll_orders *orders)
{
    return thread->wait.stack_taken_at_ns >= orders->retake.first_ns &&
           thread->wait.stack_taken_at_ns <= orders->retake.last_ns;
}

/* Each of some repeated waits may be short, so they are due one stack by the age of the first. */
static __always_inline bool repeats_are_due(const struct thread *thread,
                                            const struct thread_poll_orders *orders, __u64 now)
{
    __u64 since_ns = thread->lock_wait.since_ns;

    if (!since_ns || since_ns == thread->counters.since_ns ||
        thread->counters.state < THREAD_SLEEPING)
        return false;
    if (thread->lock_wait.stack_taken_ns == since_ns)
        return is_to_retake(thread, orders);
    return since_ns < orders->stack_before_ns ||
           (orders->flags & THREAD_POLL_IMPATIENT && since_ns + IMPATIENCE_MAX_NS < now);
}

static __always_inline bool stack_is_due(const struct thread *thread,
                                         const struct thread_poll_orders *orders, __u64 now)
{
    __u64 since_ns = thread->counters.since_ns;
    __u64 patience_ns = 2 * thread->blocked.usual_ns + IMPATIENCE_MIN_NS;

    if (thread->counters.state == THREAD_RUNNING)
        return false;
    if (thread->wait.stack_taken_ns == since_ns)
        return is_to_retake(thread, orders);
    if (since_ns < orders->stack_before_ns || repeats_are_due(thread, orders, now) ||
        (thread->wait.found && since_ns == thread->wait.start_ns))
        return true;
    if (patience_ns > IMPATIENCE_MAX_NS)
        patience_ns = IMPATIENCE_MAX_NS;
    return orders->flags & THREAD_POLL_IMPATIENT && since_ns + patience_ns < now;
}

static __always_inline bool counters_are_whole(const struct thread_counters *counters)
{
    __u64 end_ns = counters->begin_ns;

    for (int state = 0; state < THREAD_STATES; state++)
        end_ns += counters->state_ns[state];
    return end_ns == counters->since_ns;
}

/* Fails when the iterator's buffer is full. The kernel then offers the same task again. */
static __always_inline bool thread_poll_send(struct bpf_iter__task *context, struct thread *thread,
                                             struct task_struct *task, enum report_cause cause)
{
    struct thread_report *report = &thread_poll_report;

    for (int attempt = 0; attempt < THREAD_POLL_ATTEMPTS; attempt++) {
        thread_fill_report(thread, task, bpf_ktime_get_ns(), cause, report);
        if (counters_are_whole(&report->counters))
            break;
    }
    if (bpf_seq_write(context->meta->seq, report, sizeof(*report)))
        return false;
    thread->thread_poll_mark = report->counters.since_ns * THREAD_STATES + report->counters.state;
    return true;
}

static __always_inline bool thread_poll_is_news(const struct thread *thread)
{
    const struct thread_counters *counters = &thread->counters;

    return counters->state < THREAD_SLEEPING || thread_poll_orders.flags & THREAD_POLL_EVERYONE ||
           thread->thread_poll_mark != counters->since_ns * THREAD_STATES + counters->state;
}

SEC("iter/task")
int thread_poll(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    bool included = !(thread_poll_orders.flags & THREAD_POLL_DISMISS);
    struct thread *thread;

    if (!task)
        return 0;
    if (thread_poll_orders.flags & THREAD_POLL_RESCOPE) {
        bool followed = scope_is_followed(task) || (!whole_host && scope_has_ancestor(task));

        included = scope_includes(task, followed);
        scope_admit(task, followed, included, bpf_ktime_get_ns());
    }
    thread = thread_watched(task);
    if (!thread)
        return 0;
    if (!included) {
        thread->watched = !thread_poll_send(context, thread, task, REPORT_LAST);
        return 0;
    }
    if (thread_poll_is_news(thread) && !thread_poll_send(context, thread, task, REPORT_POLL))
        return 0;
    if (stack_is_due(thread, &thread_poll_orders, thread_poll_orders.time_ns))
        thread_poll_orders.stacks_due++;
    return 0;
}

static __noinline void blocked_stack_find_target(struct thread *thread, struct task_struct *task,
                                                 __u64 since_ns)
{
    struct wait_target *target = &blocked_stack.record.target;
    struct lock_wait *lock_wait = &thread->lock_wait;

    wait_target_clear(target);
    if (blocked_stack.record.sample.wait.state < THREAD_SLEEPING)
        return;
    wait_target_describe(&blocked_stack, thread, task, false);
    if (thread->wait.found || (lock_wait->since_ns && lock_wait->is_older))
        target->flags |= TARGET_IS_OLDER;
    if (lock_wait->since_ns && (lock_wait->since_ns != since_ns || target->flags & TARGET_TIMED))
        target->repeated_ns = lock_wait->stack_taken_ns = lock_wait->since_ns;
}

static __always_inline void blocked_stack_describe(struct thread *thread, struct task_struct *task,
                                                   __u64 since_ns)
{
    struct wait_detail *detail = &blocked_stack.record.sample.wait;

    thread_describe(thread, task, bpf_ktime_get_ns(), RECORD_WAITING,
                    &blocked_stack.record.sample.header);
    detail->start_ns = since_ns;
    detail->state = thread->counters.state;
    detail->in_iowait = thread->wait.in_iowait;
    detail->throttled_ns = quota_is_spent(task);
    blocked_stack_find_target(thread, task, since_ns);
}

/* Writes one byte for each stack, which tells the collector's thread whether to wait for the ring
 * to drain. */
SEC("iter.s/task")
int take_blocked_stacks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u32 ring_index = BLOCKED_STACKS_RING;
    void *ring = bpf_map_lookup_elem(&sample_rings, &ring_index);
    struct thread *thread;
    __u64 since_ns;
    bool filling;

    if (!task || !ring)
        return 0;
    thread = thread_watched(task);
    if (!thread || !stack_is_due(thread, &blocked_stacks_orders, blocked_stacks_orders.time_ns))
        return 0;
    since_ns = thread->counters.since_ns;
    blocked_stack_describe(thread, task, since_ns);
    thread->wait.stack_taken_at_ns = blocked_stack.record.sample.header.time_ns;
    /* From here on, the scheduler hooks always sample the end of this wait. It may have ended
     * already, so check again. */
    __sync_lock_test_and_set(&thread->wait.stack_taken_ns, since_ns);
    if (*(volatile __u64 *)&thread->counters.since_ns != since_ns ||
        blocked_stack.record.sample.wait.state == THREAD_RUNNING) {
        thread->lock_wait.stack_taken_ns = 0;
        return 0;
    }
    count(COUNTER_BLOCKED_STACKS);
    /* Checked before the write, so that the collector's thread pauses only after a record that
     * wakes the collector. */
    filling = ring_is_filling(ring);
    if (stack_output_task(task, ring, &blocked_stack.record, sizeof(blocked_stack.record),
                          ring_flags(ring))) {
        thread->wait.stack_taken_ns = thread->lock_wait.stack_taken_ns = 0;
        count(LOST_BLOCKED_STACKS);
    }
    bpf_seq_write(context->meta->seq, &filling, sizeof(filling));
    return 0;
}
