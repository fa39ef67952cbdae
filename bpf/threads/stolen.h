/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts the part of a thread's stay on a CPU in which it did not run, because the hypervisor or
 * interrupts had the CPU. No switch shows that time, and the kernel leaves it out of CPU time.
 *
 * A run queue has two clocks, and its task clock falls behind by just that time. The kernel updates
 * them lazily, so the lag can include time from before the stay. It is therefore capped by what the
 * thread's own CPU time lacks. */
#pragma once

#include "bpf/threads/thread.h"

/* A task leads to its run queue only with CONFIG_FAIR_GROUP_SCHED. */
static __always_inline bool stolen_is_known(void)
{
    return bpf_core_field_exists(struct sched_entity, cfs_rq) &&
           bpf_core_field_exists(struct cfs_rq, rq);
}

static __always_inline __u64 stolen_clock_lag_ns(struct task_struct *task)
{
    struct rq *queue = task->se.cfs_rq->rq;

    return queue->clock - queue->clock_task;
}

/* These two take the task that has this CPU, with interrupts off. */
static __always_inline void stolen_begin_stay(struct thread *thread, struct task_struct *task,
                                              __u64 now)
{
    if (stolen_is_known())
        thread->stay = (struct stay_start){.time_ns = now,
                                           .clock_lag_ns = stolen_clock_lag_ns(task),
                                           .runtime_ns = task->se.sum_exec_runtime};
}

/* Adds what the stay has lost since the last call. */
static __always_inline void stolen_count(struct thread *thread, struct task_struct *task, __u64 now)
{
    struct stay_start *stay = &thread->stay;

    if (!stolen_is_known())
        return;
    /* The thread was already running when it came into the scope. */
    if (!stay->time_ns) {
        stolen_begin_stay(thread, task, now);
        return;
    }

    __s64 stolen_ns = stolen_clock_lag_ns(task) - stay->clock_lag_ns;
    __s64 lacking_ns = now - stay->time_ns - (task->se.sum_exec_runtime - stay->runtime_ns);

    if (stolen_ns > lacking_ns)
        stolen_ns = lacking_ns;
    if (stolen_ns <= stay->counted_ns)
        return;
    thread->counters.stolen_ns += stolen_ns - stay->counted_ns;
    stay->counted_ns = stolen_ns;
}
