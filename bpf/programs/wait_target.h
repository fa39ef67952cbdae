/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds what a sampled wait was on, from the arguments of the system call that the thread is still
 * in. For a poll it is the descriptor that is ready, or the only one. */
#pragma once

#include "bpf/stack/stack.h"
#include "bpf/threads/thread.h"

enum {
    MAX_POLLED = POLL_BYTES / 8,
    MAX_SELECTED = 1024,
    MAX_CHILDREN = 64,
    OWN_STACK_BYTES = 4096,
    FCNTL_WAIT = 7,
    FCNTL_WAIT_OPEN_FILE = 38,
};

/* cursor[0] is the chosen file, and cursor[1] counts the descriptors. */
static long poll_step(__u32 index, struct scratch_loop *loop)
{
    struct wait_scratch *scratch = loop->scratch;
    struct wait_target *target = &scratch->record.target;
    bool is_select = target->call == CALL_SELECT;
    __u64 slot = is_select ? index / 64 : index;

    barrier_var(slot);

    __u64 word = scratch->polled[slot & (MAX_POLLED - 1)];
    __u32 descriptor = is_select ? index : (__u32)word;

    if (is_select ? !(word >> (index % 64) & 1) : (__s32)descriptor < 0)
        return 0;

    __u64 file = file_of_descriptor(scratch->table, descriptor);
    int traits = file_traits_of(file);

    if (!(traits & FILE_IS_CLIENT))
        target->flags |= TARGET_AMONG_OTHERS;
    scratch->cursor[1]++;
    if (scratch->cursor[0])
        return 0;
    if (traits & FILE_IS_READABLE)
        scratch->cursor[0] = file;
    target->argument = descriptor;
    return 0;
}

__noinline int poll_describe(struct wait_scratch *scratch)
{
    if (!scratch)
        return 0;
    scratch->cursor[0] = scratch->cursor[1] = 0;
    bpf_loop(scratch->polled_count, poll_step, &(struct scratch_loop){scratch}, 0);
    if (!scratch->cursor[0] && scratch->cursor[1] == 1)
        scratch->cursor[0] = file_of_descriptor(scratch->table, scratch->record.target.argument);
    return file_describe(scratch, scratch->cursor[0]);
}

/* cursor[0] is a link in the list of children, and cursor[1] the list's head. */
static long child_step(__u32 index, struct scratch_loop *loop)
{
    struct wait_scratch *scratch = loop->scratch;
    struct wait_target *target = &scratch->record.target;
    __u64 link = kernel_word(scratch->cursor[0]);
    struct task_struct *child =
        (void *)(link - bpf_core_field_offset(struct task_struct___wait, sibling));

    if (link == scratch->cursor[1])
        return 1;
    scratch->cursor[0] = link;

    bool is_only = !index && kernel_word(link) == scratch->cursor[1];
    bool is_awaited = target->flags & TARGET_ANY_CHILD
                          ? BPF_CORE_READ(child, exit_state) != 0
                          : identity_innermost_tid(child) == target->argument;

    if (!is_only && !is_awaited)
        return 0;
    target->type = TARGET_CHILD;
    target->text_bytes = COMM_BYTES;
    bpf_core_read(target->text, COMM_BYTES, &child->comm);
    return 1;
}

static __always_inline void child_describe(struct wait_scratch *scratch, struct task_struct *task,
                                           const struct pt_regs___call *saved)
{
    struct wait_target *target = &scratch->record.target;

    /* waitid() has the kind of ID first, which is 0 for any child. */
    if ((__s32)target->argument <= 0)
        target->flags |= TARGET_ANY_CHILD;
    if (SYSCALL_NUMBER(saved) == __NR_waitid)
        target->argument = SYSCALL_ARGUMENT_1(saved);
    /* The list's head is what its first link points back to. */
    scratch->cursor[0] = scratch->cursor[1] =
        (__u64)BPF_CORE_READ((struct task_struct___wait *)task, children.next, prev);
    bpf_loop(MAX_CHILDREN, child_step, &(struct scratch_loop){scratch}, 0);
}

/* Another task's memory can be read only from a program that may sleep. */
static __always_inline void target_read(void *out, __u64 bytes, __u64 address,
                                        struct task_struct *task, bool is_current)
{
    if (is_current)
        bpf_probe_read_user(out, bytes, (const void *)address);
    else
        bpf_copy_from_user_task(out, bytes, (const void *)address, task, 0);
}

static __always_inline void poll_read(struct wait_scratch *scratch, struct task_struct *task,
                                      const struct pt_regs___call *saved, bool is_current)
{
    bool is_select = scratch->record.target.call == CALL_SELECT;
    __u64 first = SYSCALL_ARGUMENT_0(saved);
    __u64 second = SYSCALL_ARGUMENT_1(saved);
    __u64 count = (__u32)(is_select ? first : second);
    __u64 limit = is_select ? MAX_SELECTED : MAX_POLLED;

    if (is_select && !count)
        scratch->record.target.flags |= TARGET_NO_DESCRIPTORS;
    scratch->polled_count = count = count < limit ? count : limit;

    __u64 bytes = is_select ? (count + 7) / 8 : count * 8;

    barrier_var(bytes);
    if (bytes <= POLL_BYTES)
        target_read(scratch->polled, bytes, is_select ? second : first, task, is_current);
}

/* Only the current thread's runtime can be asked. The collector asks for a blocked one. */
static __noinline void monitor_describe(struct wait_target *target, struct thread *thread,
                                        struct task_struct *task)
{
    struct runtime_locks *locks = &thread->lock_wait.runtime;
    struct runtime_key key = {thread->key.process, RUNTIME_WITH_LOCKS};
    const void *data = bpf_map_lookup_elem(&walk_runtimes, &key);

    if (!data)
        return;
    runtime_locks_find(locks, data, stack_thread_pointer((void *)task),
                       identity_innermost_tid(task));

    __u64 lock = runtime_awaited_lock(locks);
    __u64 object = runtime_lock_object(locks, lock);

    target->lock = lock ?: target->lock;
    if (object) {
        target->type = TARGET_MONITOR;
        bpf_probe_read_user(target->head, 2 * sizeof(*target->head), (const void *)object);
    }
}

static __always_inline void futex_describe(struct wait_target *target, struct thread *thread,
                                           struct task_struct *task,
                                           const struct pt_regs___call *saved, bool is_current)
{
    target->type = TARGET_FUTEX;
    target->futex = SYSCALL_ARGUMENT_0(saved);
    target->lock = futex_word(target->futex);
    target->futex_command = SYSCALL_ARGUMENT_1(saved) & FUTEX_COMMAND_MASK;
    target->argument = SYSCALL_ARGUMENT_2(saved);
    target->flags |= (SYSCALL_ARGUMENT_3(saved) ? TARGET_TIMED : 0) |
                     (SYSCALL_ARGUMENT_1(saved) & FUTEX_IS_PRIVATE ? 0 : TARGET_SHARED) |
                     (target->futex - saved->sp < OWN_STACK_BYTES ? TARGET_ON_STACK : 0);
    /* The word before may be on a page that is not mapped. */
    target_read(target->head, sizeof(__u64), target->lock - sizeof(__u64), task, is_current);
    if (is_current)
        monitor_describe(target, thread, task);
    else
        target_read(target->head + 1, sizeof(target->head) - sizeof(__u64), target->lock, task,
                    false);
}

static __always_inline void file_lock_describe(struct wait_scratch *scratch, struct thread *thread,
                                               struct task_struct *task,
                                               const struct pt_regs___call *saved)
{
    struct wait_target *target = &scratch->record.target;
    __u64 file = file_of_descriptor(scratch->table, target->argument);
    __u32 command = SYSCALL_ARGUMENT_1(saved);
    bool is_flock = SYSCALL_NUMBER(saved) == __NR_flock;

    if (!is_flock && command != FCNTL_WAIT && command != FCNTL_WAIT_OPEN_FILE)
        target->call = CALL_FILE;
    target->lock = (__u64)BPF_CORE_READ((struct file___wait *)file, f_inode);
    /* The lock has the kernel's own PID, which is ours only in the first PID namespace. */
    if (thread->key.process.pid == (__u32)((struct task_struct___wait *)task)->tgid)
        target->holder = file_lock_holder(file, is_flock);
    file_describe(scratch, file);
}

static __always_inline void wait_target_clear(struct wait_target *target)
{
    __builtin_memset(target, 0, offsetof(struct wait_target, device));
}

/* Fills the scratch's target, which has been cleared. */
static __always_inline void wait_target_describe(struct wait_scratch *scratch,
                                                 struct thread *thread, struct task_struct *task,
                                                 bool is_current)
{
    struct wait_target *target = &scratch->record.target;
    const struct pt_regs___call *saved = syscall_registers(task);
    enum wait_call call = ((struct task_struct___wait *)task)->mm ? syscall_call(saved) : CALL_NONE;

    target->call = call;
    target->argument = SYSCALL_ARGUMENT_0(saved);
    scratch->table = (__u64)BPF_CORE_READ((struct task_struct___wait *)task, files);
    if (call == CALL_FUTEX) {
        futex_describe(target, thread, task, saved, is_current);
    } else if (call == CALL_CHILD) {
        child_describe(scratch, task, saved);
    } else if (call == CALL_POLL || call == CALL_SELECT) {
        poll_read(scratch, task, saved, is_current);
        poll_describe(scratch);
    } else if (call == CALL_FILE_LOCK) {
        file_lock_describe(scratch, thread, task, saved);
    } else if (call != CALL_NONE) {
        __u64 file = file_of_descriptor(scratch->table, target->argument);

        file_describe(scratch, call == CALL_EPOLL ? epoll_ready_file(file) : file);
    }
}
