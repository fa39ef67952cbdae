/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds out why a runnable thread did not run: its cgroup's quota, or another task on its CPU.
 *
 * When several tasks take turns, blaming the one that preempted the thread, or the one just before
 * it, would always name the same task. So each CPU remembers its last switches, and a sampled wait
 * is blamed on the task that ran at a random instant of it. */
#pragma once

#include "bpf/threads/thread.h"

#define HISTORY_SWITCHES 64
#define THROTTLED_QUEUES 8

struct timeslice {
    __u64 since_ns;
    struct task_struct *task;
    __u32 pid; /* tells whether `task` has been freed and used again */
};

/* The last throttling of one cgroup on one CPU. */
struct throttling {
    struct cfs_rq *queue;
    __u64 total_ns;
    __u64 length_ns;
    __u64 end_ns;
};

struct cpu_history {
    __u64 switches;
    struct timeslice timeslices[HISTORY_SWITCHES];
    struct throttling throttlings[THROTTLED_QUEUES];
};

static __always_inline void contention_note_switch(struct cpu_history *contention,
                                                   struct task_struct *next, __u64 now)
{
    struct timeslice *timeslice =
        &contention->timeslices[++contention->switches % HISTORY_SWITCHES];

    timeslice->since_ns = now;
    timeslice->task = next;
    timeslice->pid = next->pid;
}

struct timeslice_search {
    const struct cpu_history *contention;
    __u64 instant_ns;
    struct timeslice found;
};

static long contention_check_timeslice(__u32 age, struct timeslice_search *search)
{
    const struct cpu_history *contention = search->contention;

    search->found = contention->timeslices[(contention->switches - age) % HISTORY_SWITCHES];
    return search->found.since_ns <= search->instant_ns;
}

/* Returns false if the CPU was idle at the chosen instant, or the task that ran is gone. */
static __noinline bool contention_blame(const struct cpu_history *contention,
                                        struct task_struct *victim, struct sample_record *record)
{
    __u64 oldest_ns =
        contention->timeslices[(contention->switches + 1) % HISTORY_SWITCHES].since_ns;
    __u64 from_ns = record->wait.woken_ns > oldest_ns ? record->wait.woken_ns : oldest_ns;
    __u64 span_ns = record->header.time_ns - from_ns;
    struct timeslice_search search = {.contention = contention, .instant_ns = from_ns};
    struct task_struct *task;

    search.instant_ns += (span_ns * (bpf_get_prandom_u32() >> 16)) >> 16;
    bpf_loop(HISTORY_SWITCHES, contention_check_timeslice, &search, 0);
    task = search.found.task;
    if (!search.found.pid || task == victim || BPF_CORE_READ(task, pid) != (int)search.found.pid)
        return false;
    identity_neighbour(task, &record->wait.contender);
    return true;
}

static __always_inline bool quota_exists(void)
{
    return bpf_core_field_exists(struct cfs_rq, throttle_count);
}

/* All the time for which the queue, or one above it, has been throttled. It rises when a throttling
 * ends. Before Linux 6.6 only the load tracker's clock has it, which runs slow on a slow CPU. */
#define QUOTA_TOTAL_NS(read, queue)                                                                \
    (bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time)                               \
         ? read(queue, throttled_clock_self_time)                                                  \
     : bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time)                             \
         ? read(queue, throttled_clock_pelt_time)                                                  \
         : read(queue, throttled_clock_task_time))
#define READ_DIRECTLY(pointer, field) ((pointer)->field)

static __always_inline bool quota_is_spent(struct task_struct *task)
{
    return quota_exists() && BPF_CORE_READ(task, se.cfs_rq, throttle_count);
}

/* Call it when the task leaves the CPU, whose queue is then in this CPU's cache. */
static __always_inline void quota_begin_wait(struct wait *wait, struct task_struct *task)
{
    if (!quota_exists())
        return;
    wait->queue = task->se.cfs_rq;
    wait->throttle_base_ns = QUOTA_TOTAL_NS(READ_DIRECTLY, task->se.cfs_rq);
}

/* Throttling while the task slept did not delay it. Queues that were never throttled are left
 * alone, since they may be another CPU's. */
static __always_inline void quota_wake(struct wait *wait, struct task_struct *task)
{
    if (wait->throttle_base_ns)
        quota_begin_wait(wait, task);
}

static __noinline __u64 quota_measure(struct cpu_history *contention, struct wait *wait,
                                      struct task_struct *task, __u64 now, __u64 runnable_ns)
{
    struct cfs_rq *queue = BPF_CORE_READ(task, se.cfs_rq);
    struct cfs_rq *first_queue = wait->queue;
    __u64 total_ns = QUOTA_TOTAL_NS(BPF_CORE_READ, queue);
    __u64 slot = ((__u64)queue >> 9) % THROTTLED_QUEUES;
    struct throttling *last = &contention->throttlings[slot];
    __u64 throttled_ns = 0;

    if (last->queue != queue || last->total_ns != total_ns) {
        last->length_ns = last->queue == queue ? total_ns - last->total_ns : 0;
        last->queue = queue;
        last->total_ns = total_ns;
        last->end_ns = now;
    }
    if (first_queue)
        throttled_ns = QUOTA_TOTAL_NS(BPF_CORE_READ, first_queue) - wait->throttle_base_ns;
    /* Woken onto another CPU, the task has no reading of that queue from before its wait. */
    if (!throttled_ns && first_queue != queue && now - last->end_ns < runnable_ns)
        throttled_ns = last->length_ns;
    return throttled_ns < runnable_ns ? throttled_ns : runnable_ns;
}

/* How much of the runnable wait that has just ended was throttling. */
static __always_inline __u64 quota_end_wait(struct cpu_history *contention, struct wait *wait,
                                            struct task_struct *task, __u64 now, __u64 runnable_ns)
{
    if (!quota_exists() ||
        (!wait->throttle_base_ns && !QUOTA_TOTAL_NS(READ_DIRECTLY, task->se.cfs_rq) &&
         runnable_ns < BRIEF_WAIT_NS))
        return 0;
    return quota_measure(contention, wait, task, now, runnable_ns);
}
