/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Exact counters for each thread in scope, in storage that the kernel keeps with the task.
 *
 * The scheduler's own locks order a thread's events, so the counters need no lock. A thread's first
 * event in a new bucket reports the counters and resets them, so that time is split exactly at the
 * bucket's edge. Threads without an event are reported by the thread poll, which resets nothing. */
#pragma once

#include "bpf/kernel/identity.h"
#include "bpf/kernel/rings.h"
#include "bpf/threads/lock_waits.h"
#include "bpf/threads/wait_sampler.h"

/* The wait that a thread is in, from leaving the CPU to having it again. */
struct wait {
    __u64 start_ns;
    __u64 blocked_weight_ns;
    __u64 stack_taken_ns; /* `since_ns` of the part whose stack was taken while it lasted */
    __u64 stack_taken_at_ns;
    __u64 throttle_base_ns;
    struct cfs_rq *queue; /* that `throttle_base_ns` was read from */
    __u8 state;
    bool in_iowait;
    bool has_waker;
    bool found; /* it began before the thread was watched, so it may be of any age */
};

/* The clocks at the start of the thread's present stay on a CPU: see stolen.h. */
struct stay_start {
    __u64 time_ns;
    __u64 clock_lag_ns;
    __u64 runtime_ns;
    __s64 counted_ns; /* what has been counted as stolen since */
};

struct thread {
    bool watched;
    bool followed; /* descends from a process of the scope, even while it is not watched */
    __u64 turn_ns; /* the end of the bucket that the counters belong to */
    __u64 early_wake_ns;
    struct sampler_state blocked;
    struct sampler_state briefly_blocked;
    struct sampler_state runnable;
    struct sampler_state growth;
    __u64 faults_seen;
    struct wait wait;
    struct lock_wait lock_wait;
    struct stay_start stay;
    __u64 left_runtime_ns; /* the kernel's figure for its CPU time, when it last left a CPU */
    struct thread_counters counters;
    __u64 tenancy_total_ns;
    __u64 thread_poll_mark;
    struct thread_key key;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

/* Returns NULL for a task outside the scope. */
static __always_inline struct thread *thread_watched(struct task_struct *task)
{
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

    return thread && thread->watched ? thread : NULL;
}

static __always_inline void thread_describe(const struct thread *thread, struct task_struct *task,
                                            __u64 now, enum record_type type,
                                            struct record_header *header)
{
    header->type = type;
    header->cpu = thread->counters.cpu;
    header->time_ns = now;
    header->thread = thread->key;
    header->cgroup_id = identity_cgroup(task);
    bpf_core_read(header->comm, sizeof(header->comm), &task->comm);
}

static __always_inline void thread_fill_report(const struct thread *thread,
                                               struct task_struct *task, __u64 now,
                                               enum report_cause cause,
                                               struct thread_report *report)
{
    thread_describe(thread, task, now, RECORD_THREAD, &report->header);
    report->cause = cause;
    report->oom_killed = cause == REPORT_LAST && BPF_CORE_READ(task, signal, oom_mm);
    report->repeated_ns = lock_wait_since(&thread->lock_wait, task);
    bpf_probe_read_kernel(&report->counters, sizeof(report->counters), &thread->counters);
}

static __noinline bool thread_report(const struct thread *thread, struct task_struct *task,
                                     __u64 now, enum report_cause cause)
{
    struct thread_report *report = bpf_ringbuf_reserve(&report_ring, sizeof(*report), 0);

    if (!report) {
        count_loss(LOST_THREAD_REPORTS, thread->counters.begin_ns);
        return false;
    }
    thread_fill_report(thread, task, now, cause, report);
    bpf_ringbuf_submit(report, ring_flags(&report_ring));
    return true;
}

static __always_inline __u64 bucket_end(__u64 now)
{
    return now + settings.bucket_ns - (now + settings.bucket_phase_ns) % settings.bucket_ns;
}

static __noinline void thread_restart(struct thread *thread, __u64 now)
{
    struct thread_counters *counters = &thread->counters;
    const size_t kept_bytes = offsetof(struct thread_counters, state_ns);

    counters->begin_ns = now;
    counters->since_ns = now;
    __builtin_memset(counters->state_ns, 0, sizeof(*counters) - kept_bytes);
    thread->tenancy_total_ns = 0;
    thread->turn_ns = bucket_end(now);
}

/* Reports and resets the counters. If the ring is full they keep running, so their time is counted
 * late but not lost. */
static __noinline void thread_turn(struct thread *thread, struct task_struct *task, __u64 now)
{
    if (thread_report(thread, task, now, REPORT_TURN))
        thread_restart(thread, now);
    else
        thread->turn_ns = bucket_end(now);
}

/* Returns how long the thread was in the state that it leaves. */
static __always_inline __u64 thread_enter(struct thread *thread, struct task_struct *task,
                                          __u64 now, enum thread_state state)
{
    struct thread_counters *counters = &thread->counters;
    __u64 length;

    /* Two CPUs can read the clock in one order and get here in the other. */
    if (now < counters->since_ns)
        now = counters->since_ns;
    length = now - counters->since_ns;
    if (now >= thread->turn_ns)
        thread_turn(thread, task, now);
    counters->state_ns[counters->state % THREAD_STATES] += now - counters->since_ns;
    counters->since_ns = now;
    counters->state = state;
    return length;
}

/* Adds the time on the CPU that the thread has just left to that CPU's slot, if there is room. */
static __always_inline bool thread_book_stay(struct thread *thread)
{
    struct thread_counters *counters = &thread->counters;
    __u64 stay_ns = counters->state_ns[THREAD_RUNNING] - thread->tenancy_total_ns;

    if (!stay_ns)
        return true;
#pragma unroll
    for (__u32 slot = 0; slot < TENANCY_SLOTS; slot++) {
        if (slot == counters->tenancy_count) {
            counters->tenancy_cpu[slot] = counters->cpu;
            counters->tenancy_count++;
        }
        if (counters->tenancy_cpu[slot] == counters->cpu) {
            counters->tenancy_ns[slot] += stay_ns;
            thread->tenancy_total_ns += stay_ns;
            return true;
        }
    }
    return false;
}

static __noinline void thread_migrate(struct thread *thread, struct task_struct *task, __u32 cpu)
{
    struct thread_counters *counters = &thread->counters;

    if (!thread_book_stay(thread))
        thread_turn(thread, task, counters->since_ns);
    if (counters->cpu != CPU_NONE)
        counters->migrations++;
    counters->cpu = cpu;
}

static __always_inline void thread_count_latency(struct thread *thread, __u64 latency_ns)
{
    __u64 rest = latency_ns >> 10;
    __u64 bin = 0;

    /* The number of bits in `rest`, without branches for the verifier to multiply. */
    if (rest) {
#pragma unroll
        for (int width = 16; width > 0; width /= 2) {
            __u64 step = (-(rest >> width) >> 63) * width;

            bin += step;
            rest >>= step;
        }
        bin++;
        barrier_var(bin);
        if (bin >= LATENCY_BINS)
            bin = LATENCY_BINS - 1;
    }
    thread->counters.latencies[bin]++;
    if (latency_ns > thread->counters.latency_max_ns)
        thread->counters.latency_max_ns = latency_ns;
}

/* An idle kernel thread and a stopped task wait for no device, so they count as sleeping. */
static __always_inline enum thread_state thread_state_off_cpu(unsigned int task_state)
{
    if (task_state == TASK_RUNNING || task_state & (TASK_WAKING | TASK_NEW))
        return THREAD_RUNNABLE;
    if ((task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
        return THREAD_UNINTERRUPTIBLE;
    return THREAD_SLEEPING;
}

static __always_inline void thread_begin_wait(struct thread *thread, struct task_struct *task)
{
    struct wait *wait = &thread->wait;

    wait->start_ns = thread->counters.since_ns;
    wait->state = thread->counters.state;
    wait->blocked_weight_ns = 0;
    wait->has_waker = false;
    wait->found = false;
    wait->in_iowait = wait->state == THREAD_UNINTERRUPTIBLE && task_in_iowait(task);
}
