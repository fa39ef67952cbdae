/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the BPF programs tell the collector. Times are CLOCK_MONOTONIC unless they say otherwise,
 * and process and thread IDs are those of the collector's PID namespace. */
#pragma once

#include "bpf/records/stack_record.h"

#define COMM_BYTES 16
#define CPU_NONE 0xffffffffU
#define CPUS_PER_RING 8
#define BLOCKED_STACKS_RING 0 /* those of the CPUs follow it */
#define LATENCY_BINS 26
#define TENANCY_SLOTS 12

struct thread_key {
    struct process_key process;
    __u64 start_ns; /* CLOCK_BOOTTIME */
    __u32 tid;
    __u32 padding;
};

enum record_type {
    /* struct sample_record */
    RECORD_CPU,     /* the clock interrupted this thread */
    RECORD_WAIT,    /* this thread came back from a wait; in a struct wait_record */
    RECORD_WAITING, /* this thread is still waiting; likewise */
    RECORD_WAKER,   /* this thread was woken, and the stack is its waker's */
    RECORD_FAULT,   /* this thread made its process's resident memory grow */
    /* struct alloc_record */
    RECORD_ALLOC,
    /* struct thread_report */
    RECORD_THREAD,
    /* struct record_header alone: a process with several threads entered or left the scope */
    RECORD_RESCOPE,
    /* struct parked_record, which the collector makes itself */
    RECORD_TASK,
    RECORD_TYPES,
};

struct record_header {
    __u32 type;
    __u32 cpu;
    __u64 time_ns;
    struct thread_key thread;
    __u64 cgroup_id;
    char comm[COMM_BYTES];
};

enum thread_state {
    THREAD_RUNNING,
    THREAD_RUNNABLE,
    THREAD_SLEEPING,
    THREAD_UNINTERRUPTIBLE,
    THREAD_STATES,
};

/* How a thread left the CPU. */
enum thread_exit {
    LEFT_PREEMPTED,
    LEFT_SLEEPING,
    LEFT_UNINTERRUPTIBLE,
    LEFT_OTHER,
    LEFT_WAYS,
};

/* What a thread did from `begin_ns` to `since_ns`, which lie in one bucket. The four times add up
 * to that span, so code on another CPU can check that it did not copy them in mid-update. */
struct thread_counters {
    __u64 begin_ns;
    __u64 since_ns;
    __u32 state; /* enum thread_state, from `since_ns` on */
    __u32 cpu;   /* where it runs or last ran; CPU_NONE if it never has */
    __u64 state_ns[THREAD_STATES];
    __u32 switches[LEFT_WAYS];
    __u64 throttled_ns;
    __u64 stolen_ns; /* of its running time up to now, by the hypervisor or by interrupts */
    __u64 latency_max_ns;
    /* Times on the run queue: bin N has those under 1024 << N ns, and the last has all the rest. */
    __u32 latencies[LATENCY_BINS];
    __u32 migrations;
    /* Time on the CPUs that it has left. The rest of its running time was on `cpu`. */
    __u32 tenancy_count;
    __u16 tenancy_cpu[TENANCY_SLOTS];
    __u64 tenancy_ns[TENANCY_SLOTS];
};

enum report_cause {
    REPORT_POLL, /* a copy: the counters keep running */
    REPORT_TURN, /* the counters start again from zero */
    REPORT_LAST, /* the thread exited or left the scope */
    REPORT_EXEC, /* the last under this key, though the name is already the new program's */
};

/* The thread was in `counters.state` from `counters.since_ns` to the header's time. */
struct thread_report {
    struct record_header header;
    __u32 cause;
    __u32 oom_killed;
    __u64 repeated_ns; /* the start of the repeated timed waits that it is in; or 0 */
    struct thread_counters counters;
};

/* A thread that may lie outside the scope, of which only names are taken. */
struct neighbour {
    struct process_key process; /* all zero for an idle CPU; `pid` is zero outside our namespace */
    char comm[COMM_BYTES];      /* of the process */
    __u64 cgroup_id;
};

/* A wait is blocked from `start_ns` to `woken_ns`, then runnable until the header's time. Each part
 * is sampled separately. A weight of zero means that the part was not chosen, and a weight equal to
 * its length means that it represents no other wait. */
struct wait_detail {
    __u64 start_ns;
    __u64 woken_ns;
    __u64 blocked_weight_ns;
    __u64 runnable_weight_ns;
    __u64 throttled_ns; /* of the runnable part */
    __u32 state;        /* enum thread_state, at the start */
    __u16 in_iowait;
    __u16 has_waker; /* a RECORD_WAKER was sent for it */
    struct neighbour contender;
};

struct waker_detail {
    __u64 wait_start_ns;
    struct neighbour waker;
    char comm[COMM_BYTES]; /* of the waker's thread */
    __u32 tid;
    __u16 in_scope; /* if not, only the kernel stack was taken */
    __u16 is_idle;
};

struct memory_detail {
    __u64 weight_bytes; /* that the sample stands for */
    __u64 size_bytes;   /* of this one allocation */
    __u64 fault_count;  /* the thread's, since its last RECORD_FAULT */
    __u32 window;
    __u32 type_bytes;
    __u64 page;  /* a fault's address, if it is known and may be anonymous; else 0 */
    __u64 block; /* an allocation's ID in `live_blocks`, if its free is followed; else 0 */
};

/* Followed by a struct raw_stack. */
struct sample_record {
    struct record_header header;
    union {
        __u64 period_ns;
        struct wait_detail wait;
        struct waker_detail waker;
        struct memory_detail memory;
    };
};

/* Per-CPU counts of what the programs did, and of each way in which they can lose something. */
enum counter {
    COUNTER_CPU_SAMPLES,
    COUNTER_WAIT_SAMPLES,
    COUNTER_WAKER_SAMPLES,
    COUNTER_FAULT_SAMPLES,
    COUNTER_ALLOC_SAMPLES,
    COUNTER_BLOCKED_STACKS,
    COUNTER_STACK_NS, /* spent taking stacks */
    COUNTER_OUTSIDE_NAMESPACE,
    LOST_CPU_SAMPLES,
    LOST_WAIT_SAMPLES,
    LOST_WAKER_SAMPLES,
    LOST_FAULT_SAMPLES,
    LOST_ALLOC_SAMPLES,
    LOST_BLOCKED_STACKS,
    LOST_THREAD_REPORTS,
    LOST_THREADS,
    COUNTERS,
    FIRST_LOSS = LOST_CPU_SAMPLES,
};

/* What the collector may change while the programs run. A switch only reads it. */
struct settings {
    __u64 bucket_ns;
    __u64
        bucket_phase_ns;  /* buckets begin where the time plus this is a multiple of their length */
    __u64 period_ns;      /* of the CPU clock */
    __u32 wait_shift;     /* waits of 1 << this ns are all kept, while the allowance lasts */
    __u32 wait_allowance; /* stacks a second on one CPU, for each class of wait */
} __attribute__((aligned(64)));

enum thread_poll_flags {
    THREAD_POLL_RESCOPE = 1 << 0,   /* decide anew which threads are in scope */
    THREAD_POLL_EVERYONE = 1 << 1,  /* report threads that have not changed, too */
    THREAD_POLL_DISMISS = 1 << 2,   /* take every thread out of the scope */
    THREAD_POLL_IMPATIENT = 1 << 3, /* waits that are long for their thread are due a stack */
};

/* Includes both ends. All zero is empty. */
struct time_span {
    __u64 first_ns;
    __u64 last_ns;
};

/* The parameters of one pass over all threads, and its result. */
struct thread_poll_orders {
    __u64 time_ns;
    __u64 stack_before_ns;   /* waits that began before this are due a stack */
    struct time_span retake; /* blocked stacks taken within this span are due again */
    __u32 flags;
    __u32 stacks_due;
};

enum cgroup_rule {
    CGROUP_INCLUDE = 1 << 0,
    CGROUP_SKIP = 1 << 1
};
