/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A stack as it leaves the kernel. */
#pragma once

#include "bpf/walk/walk.h"

enum {
    STACK_MAX_KERNEL_FRAMES = 127,
    STACK_SLOTS_PER_CPU = 3
};

enum raw_stack_flags {
    RAW_STACK_NO_USER = 1 << 0, /* a kernel thread, or a process between two programs or exiting */
    /* Read from another task, so the host must run the interpreter walk. */
    RAW_STACK_BLOCKED = 1 << 1,
    RAW_STACK_KERNEL_LOST = 1 << 2,
    /* The words end with an appendix: the frames of interpreters that were walked by a guess, then
     * excerpts, then one word with the number of words of each. */
    RAW_STACK_HAS_APPENDIX = 1 << 3,
    RAW_STACK_HAS_LABELS = 1 << 4, /* after any appendix: see bpf/walk/label_source.h */
};

enum {
    APPENDIX_GUESSED_SHIFT = 32
};

/* Followed by `kernel_count` addresses and `word_count` words, each innermost first. If `result` is
 * WALK_MISS, a struct walk_registers comes next, then `copy_bytes` of stack from `copy_start`. */
struct raw_stack {
    __u64 copy_start;
    __u32 copy_bytes;
    __u32 generation; /* of the mappings that BPF walked with */
    __u16 kernel_count;
    __u16 word_count;
    __u16 interpreter_frame_count; /* how many of the words came from the interpreter walk */
    __u8 result;                   /* enum walk_result */
    __u8 flags;                    /* enum raw_stack_flags */
};
