/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The BPF tables that lead from an address to its unwind rule: a process's code ranges, a file's
 * rows, and the distinct rules. The host fills them on demand, after a sample has missed, so the
 * kernel holds rows only for code that runs. Map values have a small fixed size, so a longer list
 * is split into numbered parts. */
#pragma once

#include "bpf/walk/rows.h"

/* One program in one process: it changes at exec, and when a PID is used again. */
struct process_key {
    __u64 start_ns;   /* the thread group leader's start_boottime */
    __u32 pid;        /* in the daemon's PID namespace; 0 for a process outside it */
    __u32 exec_count; /* self_exec_id, which is inherited: only its changes mean anything */
};

enum {
    RANGES_PER_PART = 12,
    RANGE_MAX_PARTS = 32,
    ROW_PAGE_SHIFT = 12,
    ROWS_PER_PART = 108,
    ROW_MAX_PARTS = 12,
    WALK_MAX_RULES = 16384,
    WALK_RUNTIME_DATA_BYTES = 448,
};

/* What the walker needs to know about an address. */
struct walk_code {
    struct unwind_rule rule;
    __u16 runtime; /* enum walk_runtime, if a JIT step handles this address */
    __u16 in_file; /* not in anonymous memory */
};

struct code_range {
    __u64 start;
    __u64 end;
    __u64 bias;
    __u32 table; /* 0 for code without rows */
    __u32 runtime;
};

struct range_key {
    struct process_key process;
    __u64 part;
};

struct range_part {
    __u64 limit;        /* higher addresses are in the next part */
    __u32 generation;   /* the same in all parts, and never used for another list */
    __u32 interpreters; /* a bit for each enum walk_runtime that has an interpreter walk */
    struct code_range ranges[RANGES_PER_PART];
};

struct row_part_key {
    __u32 table;
    __u32 page : 24;
    __u32 part : 8;
};

/* Offsets are within the page. Unused ones are 0xffff, and the first covers the part's start. */
struct row_part {
    __u16 limit; /* offsets from here on are in the next part */
    __u16 offsets[ROWS_PER_PART];
    __u16 rules[ROWS_PER_PART];
};

struct runtime_key {
    struct process_key process;
    __u64 runtime;
};

enum {
    WALK_WINDOW_BYTES = 1024,
    WALK_CACHE_BITS = 9
};

struct walk_cache_entry {
    __u64 address;
    __u32 generation;
    struct walk_code code;
};

/* BPF's state for finding rules and reading the stack. The cache lasts from sample to sample. */
struct walk_lookup {
    struct process_key process;
    __u32 generation;
    __u32 window_bytes;
    __u64 window_start;
    __u64 result; /* of the last step */
    __u64 window[WALK_WINDOW_BYTES / 8];
    struct walk_cache_entry cache[1 << WALK_CACHE_BITS];
};
