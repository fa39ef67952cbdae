/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Some kernels now and then switch to a thread without running our hook. Its stay on the CPU would
 * count as a wait. The kernel's own CPU time says when the stay began. */
#pragma once

#include "bpf/threads/stolen.h"

static __noinline void unseen_switch_settle(struct thread *thread, struct task_struct *task,
                                            __u64 now)
{
    __u64 ran_ns = task->se.sum_exec_runtime - thread->left_runtime_ns;
    bool was_queued = thread->counters.state == THREAD_RUNNABLE;
    __u64 waited_ns = thread_enter(thread, task, now - ran_ns, THREAD_RUNNING);

    thread_count_latency(thread, was_queued ? waited_ns : 0);
    stolen_begin_stay(thread, task, now);
}

/* Takes the task that has this CPU, with interrupts off. */
static __always_inline void unseen_switch_check(struct thread *thread, struct task_struct *task,
                                                __u64 now)
{
    if (thread->counters.state == THREAD_RUNNING)
        return;
    unseen_switch_settle(thread, task, now);
    if (thread->counters.cpu != bpf_get_smp_processor_id())
        thread_migrate(thread, task, bpf_get_smp_processor_id());
}
