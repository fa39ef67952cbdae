/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the collector and the allocation probes share about each process that is probed. */
#pragma once

#include "bpf/records/records.h"

#define ALLOC_MAX_TARGETS 64
#define ALLOC_MAX_PROBES 64
/* A target's `pid`, for probes that apply to every process in scope. */
#define ALLOC_ANY_PID 0xffffffffU
#define ALLOC_NO_ARGUMENT 0xff
#define ALLOC_TYPE_BYTES 192

/* What a probe is on. */
enum alloc_role {
    ALLOC_ROLE_PLAIN,
    /* A runtime's function that it calls for each new allocation buffer. Argument 0 is a class, and
     * `weight_argument` is the buffer's size. */
    ALLOC_ROLE_REFILL,
    /* A USDT for blocks that the program has sampled: argument 0 is the address. */
    ALLOC_ROLE_SAMPLED,
    ALLOC_ROLE_FREE, /* a function or a USDT whose argument 0 is the address */
    /* These functions have their returns probed too. */
    ALLOC_ROLE_RETURNS_BLOCK,
    ALLOC_ROLE_RESIZES_BLOCK, /* which is argument 0 */
    ALLOC_ROLE_STORES_BLOCK,  /* where argument 0 points */
    ALLOC_ROLE_RETURN,        /* the return of any of those */
};

/* The BPF cookie of each attached probe. Arguments count from 0. */
union alloc_cookie {
    __u64 whole;
    struct {
        __u8 target;
        __u8 probe;
        __u8 size_argument;
        __u8 count_argument; /* what the size is multiplied by, as in calloc */
        __u8 type_argument;  /* a name's address, with its length in the next */
        __u8 role;           /* enum alloc_role */
        __u8 weight_argument;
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
    __u32 data[9];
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
    __u32 allowance;   /* stacks a second */
    __u32 uses_credit; /* that allowance is for bursts only */
    __u32 is_changed;  /* so the sampler is to start anew */
    __u64 bytes;       /* allocated in windows */
    __u64 stack_ns;    /* spent taking stacks */
    struct alloc_runtime runtime;
    struct alloc_probe probes[ALLOC_MAX_PROBES];
};

/* A RECORD_ALLOC. It is followed by a struct raw_stack. */
struct alloc_record {
    struct sample_record sample;
    __u16 target;
    __u16 role;                  /* enum alloc_role */
    __u32 runtime;               /* enum walk_runtime, in whose spelling `type` is */
    char type[ALLOC_TYPE_BYTES]; /* `type_bytes` of it, without a NUL */
};
