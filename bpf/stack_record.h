/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A stack as it leaves the kernel, and the identity of its process. */
#pragma once

#include "bpf/walk.h"

enum {
    STACK_MAX_KERNEL_FRAMES = 127,
    STACK_MAX_HEADER_BYTES = 128
};

/* One program in one process: it changes at exec, and when a PID is used again. */
struct process_key {
    __u64 start_ns;   /* the thread group leader's start_boottime */
    __u32 pid;        /* in the daemon's PID namespace; 0 for a process outside it */
    __u32 exec_count; /* self_exec_id, which is inherited: only its changes mean anything */
};

enum raw_stack_flags {
    RAW_STACK_NO_USER = 1 << 0, /* a kernel thread, or a process between two programs or exiting */
    RAW_STACK_BLOCKED = 1 << 1, /* read from another task, so the prelude has yet to run */
};

/* Followed by `kernel_count` addresses and `word_count` words, each innermost first. If `result` is
 * WALK_MISS, a struct walk_registers comes next, then `copy_bytes` of stack from `copy_start`. */
struct raw_stack {
    __u64 copy_start;
    __u32 copy_bytes;
    __u32 generation; /* of the mappings that BPF walked with */
    __u16 kernel_count;
    __u16 word_count;
    __u16 prelude_count; /* how many of the words are the prelude's */
    __u8 result;         /* enum walk_result */
    __u8 flags;          /* enum raw_stack_flags */
};
