/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows waits on futexes and file locks, to find for how long each holder kept others waiting.
 *
 * The thread that ends a wait is often only the last of a queue of holders. But every holder of a
 * contended lock wakes somebody as it lets go, so the time since the lock's previous wake-up is its
 * own. Timed waits that repeat at one place are followed as one wait. */
#pragma once

#include "bpf/kernel/files.h"
#include "bpf/kernel/syscall.h"
#include "bpf/runtime/locks.h"

enum {
    FUTEX_IS_PRIVATE = 128,
    FUTEX_COMMAND_MASK = 127,
    FUTEX_COMMAND_WAIT = 0,
    FUTEX_COMMAND_WAIT_BITSET = 9,
    LOCK_SLOT_BITS = 12,
    REPEAT_MAX_RUNTIME_NS = 1000000, /* between two waits that count as one */
};

struct lock_wait {
    __u64 first_ns; /* when the first of the repeated waits began */
    __u64 since_ns; /* the same, but 0 once they are over */
    __u64 key;      /* of the lock */
    __u64 futex;    /* if it is private; else 0 */
    __u64 place;    /* the futex, and the stack pointer */
    __u64 runtime_ns;
    __u64 stack_taken_ns; /* `since_ns`, once a stack was taken for all the repeats */
    __u64 held_weight_ns;
    bool is_older; /* it began before the thread was watched */
    bool is_file;
    struct runtime_locks runtime;
};

/* The last wake-up of each lock. Locks may share a slot, and nothing guards it: a lost entry only
 * gives one holder the time of another. */
static struct lock_release {
    __u64 key;
    __u64 time_ns;
} lock_releases[1 << LOCK_SLOT_BITS];

/* The futexes of one condition variable or read-write lock share a word. */
static __always_inline __u64 futex_word(__u64 futex)
{
    return futex & ~7ULL;
}

static __noinline void lock_wait_follow(struct lock_wait *wait, struct task_struct *task, __u64 now,
                                        bool is_current)
{
    const struct task_struct___wait *owner = (const void *)task;
    const struct pt_regs___call *saved = syscall_registers(task);
    __u64 argument = SYSCALL_ARGUMENT_0(saved);
    __u64 place = futex_word(argument) + (saved->sp << 16);
    __u64 runtime_ns = task->se.sum_exec_runtime;

    if (!wait->since_ns || wait->place != place ||
        runtime_ns - wait->runtime_ns > REPEAT_MAX_RUNTIME_NS) {
        wait->first_ns = wait->since_ns = now;
        wait->is_older = !is_current;
    }
    wait->place = place;
    wait->runtime_ns = runtime_ns;
    wait->is_file = SYSCALL_NUMBER(saved) != __NR_futex;
    if (wait->is_file) {
        __u64 file = file_of_descriptor((__u64)BPF_CORE_READ(owner, files), argument);

        wait->key = (__u64)BPF_CORE_READ((struct file___wait *)file, f_inode);
        return;
    }
    wait->key = (is_current ? runtime_awaited_lock(&wait->runtime) : 0) ?: futex_word(argument);
    wait->futex = SYSCALL_ARGUMENT_1(saved) & FUTEX_IS_PRIVATE ? argument : 0;
    if (wait->futex)
        wait->key += (__u64)owner->tgid << 42;
}

/* Call it when `task` blocks, or is found blocked. */
static __always_inline void lock_wait_begin(struct lock_wait *wait, struct task_struct *task,
                                            __u64 now, bool is_current)
{
    __u64 number = SYSCALL_NUMBER(syscall_registers(task));

    if (number == __NR_futex || number == __NR_flock || number == __NR_fcntl)
        lock_wait_follow(wait, task, now, is_current);
    else
        wait->since_ns = wait->key = 0;
}

/* A timeout's interrupt may come while any task runs, even one that is in a futex call itself. */
static __always_inline bool is_waking_futex(const struct lock_wait *wait, struct task_struct *waker)
{
    const struct pt_regs___call *saved = syscall_registers(waker);

    if (!((struct task_struct___wait *)waker)->mm || SYSCALL_NUMBER(saved) != __NR_futex)
        return false;

    __u32 command = SYSCALL_ARGUMENT_1(saved) & FUTEX_COMMAND_MASK;

    return command != FUTEX_COMMAND_WAIT && command != FUTEX_COMMAND_WAIT_BITSET &&
           (!wait->futex || wait->futex == SYSCALL_ARGUMENT_0(saved));
}

/* Call it when the current task wakes one whose `since_ns` is set. Returns for how long the waker
 * has had the lock while others waited, which is 0 after a timeout or a signal. */
static __noinline __u64 lock_wait_release(struct lock_wait *wait, __u64 now)
{
    struct task_struct *waker = bpf_get_current_task_btf();
    struct lock_release *last =
        &lock_releases[wait->key * 0x9e3779b97f4a7c15ULL >> (64 - LOCK_SLOT_BITS)];
    __u64 from_ns = wait->since_ns;

    if (!wait->is_file && !is_waking_futex(wait, waker))
        return 0;
    if (last->key == wait->key && last->time_ns > from_ns)
        from_ns = last->time_ns;
    *last = (struct lock_release){wait->key, now};
    wait->since_ns = 0;
    return now > from_ns ? now - from_ns : 0;
}

/* The start of the repeated waits that a thread is still in, or 0. */
static __always_inline __u64 lock_wait_since(const struct lock_wait *wait, struct task_struct *task)
{
    return BPF_CORE_READ(task, se.sum_exec_runtime) - wait->runtime_ns > REPEAT_MAX_RUNTIME_NS
               ? 0
               : wait->since_ns;
}
