/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads a task's IDs, as seen from the collector's PID namespace. Every read goes through
 * bpf_probe_read_kernel(), so the verifier accepts any task pointer, and a stale one gives wrong
 * values and no fault. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/records/records.h"

#define PID_NAMESPACE_LEVELS 33

/* The inode number of the collector's PID namespace. */
const volatile __u32 pid_namespace;

static __always_inline const struct upid *identity_at_level(const struct pid *pid, __u64 level)
{
    return (const void *)((const char *)pid + bpf_core_field_offset(struct pid, numbers) +
                          level * bpf_core_type_size(struct upid));
}

/* The task's ID in the collector's PID namespace, or 0 if it has none there. The kernel's own
 * helper knows only the innermost namespace of a task. */
static __noinline __u32 identity_tid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 innermost = BPF_CORE_READ(pid, level);

    for (__u32 level = 0; level < PID_NAMESPACE_LEVELS && level <= innermost; level++) {
        const struct upid *number = identity_at_level(pid, level);

        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

/* The thread's ID as its own process sees it. */
static __always_inline __u32 identity_innermost_tid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *number = identity_at_level(pid, BPF_CORE_READ(pid, level));

    return BPF_CORE_READ(number, nr);
}

static __always_inline void identity_process(struct task_struct *task, struct process_key *key)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);

    key->pid = identity_tid(leader);
    key->exec_count = BPF_CORE_READ(task, self_exec_id);
    key->start_ns = BPF_CORE_READ(leader, start_boottime);
}

static __always_inline void identity_thread(struct task_struct *task, struct thread_key *key)
{
    identity_process(task, &key->process);
    key->tid = identity_tid(task);
    key->start_ns = BPF_CORE_READ(task, start_boottime);
}

static __always_inline __u64 identity_cgroup(struct task_struct *task)
{
    return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

static __always_inline void identity_neighbour(struct task_struct *task, struct neighbour *out)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);

    identity_process(task, &out->process);
    out->cgroup_id = identity_cgroup(task);
    bpf_core_read(out->comm, sizeof(out->comm), &leader->comm);
}
