/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The scheduler hooks: they update each thread's counters, and sample waits and wakers. A switch
 * that is not sampled touches the two threads' storage and this CPU's state, takes no lock, and
 * writes nothing that another CPU reads.
 *
 * A thread's stack is taken when it runs again: by then the length of its wait is known, and its
 * user stack has not changed. Whether to keep the blocked part of a wait is decided earlier, at the
 * wake-up, because only then can the waker's stack be taken. */
#pragma once

#include "bpf/kernel/hook_time.h"
#include "bpf/programs/wait_target.h"
#include "bpf/stack/sample.h"
#include "bpf/threads/contention.h"
#include "bpf/threads/shedding.h"
#include "bpf/threads/unseen_switch.h"

/* A wake-up this close before the switch that it races with may belong to the wait after it. */
#define EARLY_WAKE_NS 200000

const volatile bool sample_waits;
const volatile bool sample_wakers;

struct cpu_state {
    struct task_struct *resuming; /* the task that the record in `wait` is for, until it is sent */
    __u32 resuming_from_cpu;
    __u32 hook_calls;
    struct sampler samplers[WAIT_CLASSES];
    struct cpu_history contention;
    struct wait_scratch wait;
    struct sample_record atomic_record; /* for programs that run with interrupts off */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

static __always_inline struct cpu_state *this_cpu_state(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&cpu_states, &zero);
}

static __always_inline enum thread_exit way_of_leaving(bool preempt, unsigned int task_state)
{
    if (preempt || task_state == TASK_RUNNING)
        return LEFT_PREEMPTED;
    if (task_state & TASK_INTERRUPTIBLE || task_state & TASK_NOLOAD)
        return LEFT_SLEEPING;
    return task_state & TASK_UNINTERRUPTIBLE ? LEFT_UNINTERRUPTIBLE : LEFT_OTHER;
}

static __always_inline void switch_out(struct thread *thread, struct task_struct *task, __u64 now,
                                       bool preempt, unsigned int task_state)
{
    /* A pending signal can undo the state that the tracepoint was given. */
    bool runnable = preempt || task->__state == TASK_RUNNING;

    unseen_switch_check(thread, task, now);
    thread->left_runtime_ns = task->se.sum_exec_runtime;
    stolen_count(thread, task, now);
    thread_enter(thread, task, now, runnable ? THREAD_RUNNABLE : thread_state_off_cpu(task_state));
    thread->counters.switches[way_of_leaving(preempt, task_state)]++;
    if (!preempt && task_state & TASK_DEAD) {
        thread->watched = false;
        thread_report(thread, task, now, REPORT_LAST);
        /* The collector holds the process's files open, which keeps their volume busy. */
        if (thread->key.tid == thread->key.process.pid)
            ring_raise(URGENT_CODE);
        return;
    }
    thread_begin_wait(thread, task);
    quota_begin_wait(&thread->wait, task);
    if (sample_waits && !runnable)
        lock_wait_begin(&thread->lock_wait, task, thread->wait.start_ns, true);
}

/* The weight of a part of `whole_ns`, which was given `weight_ns`. */
static __always_inline __u64 weigh_part(__u64 part_ns, __u64 whole_ns, __u64 weight_ns)
{
    if (part_ns == whole_ns || !weight_ns)
        return weight_ns;
    return weight_ns == whole_ns ? part_ns : part_ns * ((weight_ns << 16) / whole_ns) >> 16;
}

/* Ends the blocked part of a wait. If take_blocked_stacks() has already sent its stack, the part is
 * always kept, so that the collector learns when it ended. A lock may have been held for longer
 * than the last of some repeated waits, and then the hold decides whether that is kept. */
static __always_inline void end_blocking(struct cpu_state *cpu, struct thread *thread,
                                         struct task_struct *task, __u64 now, __u64 held_ns)
{
    __u64 since_ns = thread->counters.since_ns;
    __u64 blocked_ns = thread_enter(thread, task, now, THREAD_RUNNABLE);
    __u64 length_ns = blocked_ns > held_ns ? blocked_ns : held_ns;

    if (!sample_waits)
        return;

    __u64 weight_ns =
        thread->wait.stack_taken_ns == since_ns
            ? length_ns
            : shedding_weigh_wait(thread, task, STREAM_BLOCKED, cpu->samplers, length_ns, now);

    thread->wait.blocked_weight_ns = weigh_part(blocked_ns, length_ns, weight_ns);
    if (weight_ns)
        thread->lock_wait.held_weight_ns = weigh_part(held_ns, length_ns, weight_ns);
}

/* A task can be woken before it has left the CPU, and then it never really blocked. */
static __noinline void settle_unseen_wake(struct cpu_state *cpu, struct thread *thread,
                                          struct task_struct *task, __u64 now)
{
    if (thread->early_wake_ns + EARLY_WAKE_NS > thread->counters.since_ns)
        thread->counters.state = THREAD_RUNNABLE;
    else
        end_blocking(cpu, thread, task, now, 0);
}

static __always_inline void switch_in(struct cpu_state *cpu, struct thread *thread,
                                      struct task_struct *task, __u64 now)
{
    struct wait_detail *detail = &cpu->wait.record.sample.wait;
    __u32 this_cpu = bpf_get_smp_processor_id();
    __u32 last_cpu = thread->counters.cpu;
    __u64 woken_ns, runnable_ns, throttled_ns, weight_ns;

    if (thread->counters.state != THREAD_RUNNABLE)
        settle_unseen_wake(cpu, thread, task, now);
    woken_ns = thread->counters.since_ns;
    runnable_ns = thread_enter(thread, task, now, THREAD_RUNNING);
    stolen_begin_stay(thread, task, now);
    if (last_cpu != this_cpu)
        thread_migrate(thread, task, this_cpu);
    thread_count_latency(thread, runnable_ns);
    throttled_ns = quota_end_wait(&cpu->contention, &thread->wait, task, now, runnable_ns);
    thread->counters.throttled_ns += throttled_ns;
    if (!sample_waits)
        return;

    weight_ns =
        thread->wait.stack_taken_ns == woken_ns
            ? runnable_ns
            : shedding_weigh_wait(thread, task, STREAM_RUNNABLE, cpu->samplers, runnable_ns, now);
    if (!weight_ns && !thread->wait.blocked_weight_ns)
        return;
    detail->woken_ns = woken_ns;
    detail->runnable_weight_ns = weight_ns;
    detail->throttled_ns = throttled_ns;
    cpu->resuming = task;
    cpu->resuming_from_cpu = last_cpu;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
             unsigned int prev_state)
{
    struct cpu_state *cpu = this_cpu_state();

    if (!cpu)
        return 0;

    __u64 timed_ns = hook_time_begin(&cpu->hook_calls);
    struct thread *leaving = prev->pid ? thread_watched(prev) : NULL;
    struct thread *coming = next->pid ? thread_watched(next) : NULL;
    __u64 now = bpf_ktime_get_ns();

    cpu->resuming = NULL;
    contention_note_switch(&cpu->contention, next, now);
    if (leaving)
        switch_out(leaving, prev, now, preempt, prev_state);
    if (coming)
        switch_in(cpu, coming, next, now);
    hook_time_end(timed_ns);
    return 0;
}

static __always_inline bool send_waker(void *context, struct sample_record *record,
                                       struct thread *wakee, struct task_struct *task)
{
    struct task_struct *current = bpf_get_current_task_btf();
    struct waker_detail *detail = &record->waker;
    struct thread *waker = thread_watched(current);
    struct process_key owner = {0};

    thread_describe(wakee, task, wakee->counters.since_ns, RECORD_WAKER, &record->header);
    identity_neighbour(current, &detail->waker);
    bpf_get_current_comm(detail->comm, sizeof(detail->comm));
    detail->wait_start_ns = wakee->wait.start_ns;
    detail->tid = identity_tid(current);
    detail->in_scope = waker != NULL;
    detail->is_idle = !current->pid;
    if (waker) {
        detail->waker.process = owner = waker->key.process;
        detail->tid = waker->key.tid;
    }
    return sample_send(context, &owner, record, COUNTER_WAKER_SAMPLES, LOST_WAKER_SAMPLES);
}

/* Returns whether the waker's stack is wanted. */
static __always_inline bool wake(struct cpu_state *cpu, struct thread *thread,
                                 struct task_struct *task)
{
    __u64 now = bpf_ktime_get_ns();

    if (thread->counters.state < THREAD_SLEEPING) {
        thread->early_wake_ns = now;
        return false;
    }
    end_blocking(cpu, thread, task, now,
                 thread->lock_wait.since_ns ? lock_wait_release(&thread->lock_wait, now) : 0);
    quota_wake(&thread->wait, task);
    return sample_wakers && thread->wait.blocked_weight_ns;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
    struct cpu_state *cpu = this_cpu_state();

    if (!cpu)
        return 0;

    __u64 timed_ns = hook_time_begin(&cpu->hook_calls);
    struct thread *thread = thread_watched(task);
    bool wants_waker = thread && wake(cpu, thread, task);

    hook_time_end(timed_ns);
    if (!thread || !wants_waker)
        return 0;

    __u64 now = bpf_ktime_get_ns();

    thread->wait.has_waker = send_waker(ctx, &cpu->atomic_record, thread, task);
    shedding_charge(thread, task, STREAM_BLOCKED, now);
    return 0;
}

/* A CPU that was idle may have pulled the thread from the one on which it queued. */
static __always_inline void find_contender(struct cpu_state *cpu, struct task_struct *task)
{
    struct sample_record *record = &cpu->wait.record.sample;
    struct cpu_state *other;
    __u32 zero = 0;

    __builtin_memset(&record->wait.contender, 0, sizeof(record->wait.contender));
    if (!record->wait.runnable_weight_ns || contention_blame(&cpu->contention, task, record) ||
        record->wait.state != THREAD_RUNNABLE || cpu->resuming_from_cpu == record->header.cpu)
        return;
    other = bpf_map_lookup_percpu_elem(&cpu_states, &zero, cpu->resuming_from_cpu);
    if (other)
        contention_blame(&other->contention, task, record);
}

static __noinline void find_target(struct wait_scratch *scratch, struct thread *thread,
                                   struct task_struct *task)
{
    struct wait_target *target = &scratch->record.target;
    const struct lock_wait *lock_wait = &thread->lock_wait;

    wait_target_clear(target);
    if (!thread->wait.blocked_weight_ns)
        return;
    wait_target_describe(scratch, thread, task, true);
    if (!lock_wait->key)
        return;
    target->flags |= TARGET_HOLD_KNOWN;
    target->held_weight_ns = lock_wait->held_weight_ns;
    target->repeated_ns = lock_wait->first_ns;
}

static __always_inline int resume(void *context)
{
    struct cpu_state *cpu = this_cpu_state();
    struct task_struct *task;
    struct sample_record *record;
    struct thread *thread;

    if (!cpu || !cpu->resuming)
        return 0;
    cpu->resuming = NULL;
    task = bpf_get_current_task_btf();
    thread = thread_watched(task);
    if (!thread)
        return 0;
    record = &cpu->wait.record.sample;
    thread_describe(thread, task, thread->counters.since_ns, RECORD_WAIT, &record->header);
    record->wait.start_ns = thread->wait.start_ns;
    record->wait.blocked_weight_ns = thread->wait.blocked_weight_ns;
    record->wait.state = thread->wait.state;
    record->wait.in_iowait = thread->wait.in_iowait;
    record->wait.has_waker = thread->wait.has_waker;
    find_contender(cpu, task);
    find_target(&cpu->wait, thread, task);
    sample_send_sized(context, &thread->key.process, record, sizeof(struct wait_record),
                      COUNTER_WAIT_SAMPLES, LOST_WAIT_SAMPLES);
    shedding_charge(thread, task, record->wait.blocked_weight_ns ? STREAM_BLOCKED : STREAM_RUNNABLE,
                    record->header.time_ns);
    return 0;
}

/* The collector loads one of these two: the tracepoint came with Linux 6.16. */
SEC("tp_btf/sched_exit_tp")
int on_resume(void *context)
{
    return resume(context);
}

SEC("kprobe")
int on_resume_kprobe(void *context)
{
    return resume(context);
}
