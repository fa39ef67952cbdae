/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A task's user registers, from what the kernel saved when the task last entered it. */
#pragma once

#include "bpf/walk/walk.h"

#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct___stack {
    unsigned long start_code;
    unsigned long start_stack;
};

struct thread_struct___stack {
#ifdef WALK_ARM64
    struct {
        unsigned long tp_value;
    } uw;
#else
    unsigned long fsbase;
#endif
};

struct task_struct___stack {
    unsigned int flags;
    struct mm_struct___stack *mm;
    struct thread_struct___stack thread;
};
#pragma clang attribute pop

WALK_INLINE __u64 stack_thread_pointer(struct task_struct___stack *task)
{
#ifdef WALK_ARM64
    return task->thread.uw.tp_value;
#else
    return task->thread.fsbase;
#endif
}

/* Both layouts are ABI, as ptrace's. Returns false for a 32-bit Arm program, which is not unwound.
 */
#ifdef WALK_ARM64
enum {
    SAVED_WORDS = 34
};

WALK_INLINE bool stack_take_registers(struct walk_registers *out, const __u64 *saved,
                                      struct task_struct___stack *task)
{
    enum {
        PSTATE_32_BIT = 0x10
    };

    __builtin_memcpy(out->r, saved, sizeof(out->r));
    out->pc = saved[32];
    out->thread_pointer = stack_thread_pointer(task);
    return !(saved[33] & PSTATE_32_BIT);
}
#else
enum {
    SAVED_WORDS = 21
};

WALK_INLINE bool stack_take_registers(struct walk_registers *out, const __u64 *saved,
                                      struct task_struct___stack *task)
{
    enum {
        IP = 16,
        CS = 17,
        CS_32_BIT = 0x23
    };
    const __u8 positions[WALK_REGISTERS] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};

#pragma unroll
    for (int i = 0; i < WALK_REGISTERS; i++)
        out->r[i] = saved[positions[i]];
    out->pc = saved[IP];
    out->thread_pointer = stack_thread_pointer(task);
    out->is_32_bit = (__u16)saved[CS] == CS_32_BIT;
    return true;
}
#endif

enum stack_user_state {
    STACK_USER_NONE,
    STACK_USER_LEAF_ONLY,
    STACK_USER_WHOLE
};

/* Resets the walk and loads the task's user registers, if it has a user stack. An exiting task has
 * dropped its memory. One inside exec has the new memory but the old registers, until the program
 * is mapped. Kernel workers have no user PC. */
WALK_INLINE enum stack_user_state stack_begin_walk(struct walk *walk,
                                                   struct task_struct___stack *task)
{
    enum {
        KERNEL_THREAD = 0x00200000
    };
    struct mm_struct___stack *mm = task->mm;
    __u64 *saved = walk->lookup.window;

    walk->frame_count = 0;
    walk->word_count = 0;
    walk->lookup.window_bytes = 0;
    walk->lookup.generation = 0;
    if (!mm || (task->flags & KERNEL_THREAD) || !mm->start_code ||
        bpf_probe_read_kernel(saved, 8 * SAVED_WORDS, (void *)bpf_task_pt_regs((void *)task)))
        return STACK_USER_NONE;

    bool can_walk = stack_take_registers(&walk->registers, saved, task);

    walk->registers.stack_start = mm->start_stack;
    walk->registers.interrupted = true;
    walk->registers.sp_is_low = false;
    walk->registers.guessed = false;
    walk->registers.goroutine.state = GOROUTINE_UNKNOWN;
    if (!walk->registers.pc)
        return STACK_USER_NONE;
    return can_walk ? STACK_USER_WHOLE : STACK_USER_LEAF_ONLY;
}
