/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A stream is one process's samples of one kind. BPF counts what each stream costs, and the
 * collector's budget sheds a part of those that cost most. */
#pragma once

#include <linux/types.h>

#define MAX_STREAMS 4096

enum stream_kind {
    STREAM_CPU,
    STREAM_BLOCKED, /* with their wakers */
    STREAM_RUNNABLE,
    STREAM_FAULTS,
    STREAM_KINDS,
};

struct stream_key {
    __u32 pid; /* 0 for all that found no room in the map, or lie outside our PID namespace */
    __u32 kind;
};

/* The collector sets `threshold`, and reads and resets the counts. */
struct stream {
    __u64 threshold; /* a lighter sample is kept with probability weight / threshold */
    __u64 offered;   /* samples, before shedding */
    __u64 offered_weight;
    __u64 kept;
    __u64 stack_ns; /* that BPF spent on their stacks */
};
