/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the collector and the allocation probes share about each process that is probed. */
#pragma once

#include "bpf/records/records.h"

#define ALLOC_MAX_TARGETS 32
#define ALLOC_MAX_PROBES 64
#define ALLOC_NO_ARGUMENT 0xff
#define ALLOC_TYPE_BYTES 192

/* The BPF cookie of each attached probe. Arguments count from 0. */
union alloc_cookie {
    __u64 whole;
    struct {
        __u8 target;
        __u8 probe;
        __u8 size_argument;
        __u8 count_argument; /* what the size is multiplied by, as in calloc */
        __u8 type_argument;  /* a name's address, with its length in the next */
    };
};

struct alloc_probe {
    __u64 start; /* of the probed function; both are 0 for a USDT */
    __u64 end;
    __u64 hits;
};

/* What a runtime's code in BPF needs to know of one process. */
struct alloc_runtime {
    __u32 id; /* enum walk_runtime; WALK_RUNTIME_NONE for malloc and for a user's USDT */
    __u32 data[7];
};

/* What a runtime's code in BPF remembers of one thread. It starts as zero. */
struct alloc_thread_state {
    __u32 window;
    __u64 thread;
    __u64 bytes; /* what it had allocated at its last hit, in `window` */
};

struct alloc_target {
    __u32 pid;    /* 0 while the slot is free */
    __u32 window; /* the number of the open window, or 0: hits between windows are only counted */
    __u32 every;  /* take every Nth allocation, or 0 to sample by bytes */
    __u32 probe_count;
    __u64 bytes;    /* allocated in windows */
    __u64 stack_ns; /* spent taking stacks */
    struct alloc_runtime runtime;
    struct alloc_probe probes[ALLOC_MAX_PROBES];
};

/* A RECORD_ALLOC. It is followed by a struct raw_stack. */
struct alloc_record {
    struct sample_record sample;
    __u64 runtime;               /* enum walk_runtime, in whose spelling `type` is */
    char type[ALLOC_TYPE_BYTES]; /* `type_bytes` of it, without a NUL */
};
