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

/* Offsets that lead to what a JavaThread has allocated. Up to JDK 17, generated code calls the
 * probe without a size, so that argument is whatever a register held. All zero where it can be
 * trusted. */
struct alloc_jvm {
    __u32 os_thread;
    __u32 os_thread_id;
    __u32 retired_bytes;
    __u32 buffer_start;
    __u32 buffer_top;
    __u32 padding;
};

struct alloc_target {
    __u32 pid;    /* 0 while the slot is free */
    __u32 window; /* the number of the open window, or 0: hits between windows are only counted */
    __u32 every;  /* take every Nth allocation, or 0 to sample by bytes */
    __u32 probe_count;
    __u64 bytes;    /* allocated in windows */
    __u64 stack_ns; /* spent taking stacks */
    struct alloc_jvm jvm;
    struct alloc_probe probes[ALLOC_MAX_PROBES];
};

/* A RECORD_ALLOC. It is followed by a struct raw_stack. */
struct alloc_record {
    struct sample_record sample;
    char type[ALLOC_TYPE_BYTES]; /* `type_bytes` of it, without a NUL */
};
