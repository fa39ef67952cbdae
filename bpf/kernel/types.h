/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel fields that the programs read. libbpf finds their true offsets by name at load time,
 * so order and gaps mean nothing here. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* From include/linux/sched.h, and the same in every kernel that we support. */
#define TASK_RUNNING 0x0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    int level;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct rq {
    __u64 clock;
    __u64 clock_task;
};

/* The throttling fields need CONFIG_CFS_BANDWIDTH. Linux 5.19 renamed the first time to the second,
 * and 6.6 added the third. */
struct cfs_rq {
    struct rq *rq;
    int throttle_count;
    __u64 throttled_clock_task_time;
    __u64 throttled_clock_pelt_time;
    __u64 throttled_clock_self_time;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct signal_struct {
    int nr_threads;
    struct mm_struct *oom_mm;
};

struct task_struct {
    unsigned int __state;
    int on_cpu; /* its size differs: read it as a bit field */
    int exit_state;
    int pid;
    unsigned int in_iowait : 1;
    struct sched_entity se;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct css_set *cgroups;
    __u64 start_boottime;
    __u64 self_exec_id;
    int wake_cpu;
    char comm[16];
};

struct bpf_prog_aux {
    void *priv_stack_ptr;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's switch covers every field size
static __always_inline bool task_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static __always_inline bool task_in_iowait(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, in_iowait);
}
// NOLINTEND(clang-analyzer-core.uninitialized.Assign)
