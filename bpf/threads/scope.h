/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decides which threads are in scope. That happens at fork, at a move between cgroups and in a
 * thread poll. A switch must be cheap, so it only reads the `watched` flag in the thread's
 * storage. */
#pragma once

#include "bpf/threads/thread.h"

#define SCOPE_ENTRIES 1024
#define SCOPE_GENERATIONS 128

const volatile bool whole_host;

/* PID to start time, which the first match fills in so that a later user of the PID is left out. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SCOPE_ENTRIES);
    __type(key, __u32);
    __type(value, __u64);
} scope_pids SEC(".maps");

/* Cgroup ID to enum cgroup_rule. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SCOPE_ENTRIES);
    __type(key, __u64);
    __type(value, __u32);
} scope_cgroups SEC(".maps");

struct ancestry {
    struct task_struct *task;
    __u64 found;
};

static long scope_check_ancestor(__u32 generation __attribute__((unused)), struct ancestry *search)
{
    struct task_struct *task = search->task;
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    __u64 started_ns = BPF_CORE_READ(leader, start_boottime);
    __u32 pid = identity_tid(leader);
    __u64 *wanted_ns = bpf_map_lookup_elem(&scope_pids, &pid);

    if (wanted_ns && (!*wanted_ns || *wanted_ns == started_ns)) {
        *wanted_ns = started_ns;
        search->found = true;
        return 1;
    }
    search->task = BPF_CORE_READ(leader, real_parent);
    return !pid;
}

static __always_inline bool scope_has_ancestor(struct task_struct *task)
{
    struct ancestry search = {0};

    /* As a plain number, the pointer looks the same to the verifier in every round. */
    bpf_probe_read_kernel(&search.task, sizeof(search.task), &task->group_leader);
    bpf_loop(SCOPE_GENERATIONS, scope_check_ancestor, &search, 0);
    return search.found;
}

struct cgroup_search {
    struct cgroup *cgroup;
    __u64 rules;
};

/* Follows parents, since the kernel's array of ancestors changed its name and type in Linux 6.1. */
static long scope_check_cgroup(__u32 step __attribute__((unused)), struct cgroup_search *search)
{
    struct cgroup *cgroup = search->cgroup;
    __u64 id = BPF_CORE_READ(cgroup, kn, id);
    __u32 *rule = bpf_map_lookup_elem(&scope_cgroups, &id);

    if (rule)
        search->rules |= *rule;
    search->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    return 0;
}

/* The rules of the task's cgroup and of all above it, as bits. */
static __always_inline __u32 scope_cgroup_rules(struct task_struct *task)
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    struct cgroup_search search = {cgroup};

    bpf_loop(BPF_CORE_READ(cgroup, level) + 1, scope_check_cgroup, &search, 0);
    return search.rules;
}

static __always_inline bool scope_includes(struct task_struct *task, bool followed)
{
    __u32 rules = scope_cgroup_rules(task);

    return !(rules & CGROUP_SKIP) && (whole_host || followed || rules & CGROUP_INCLUDE);
}

static __always_inline void scope_guess_state(struct thread *thread, struct task_struct *task)
{
    bool on_cpu = task_on_cpu(task);

    thread->counters.state = on_cpu ? THREAD_RUNNING : thread_state_off_cpu(task->__state);
    thread->counters.cpu = on_cpu ? task->wake_cpu : CPU_NONE;
    thread_begin_wait(thread, task);
    thread->wait.found = thread->counters.state >= THREAD_SLEEPING;
    thread->lock_wait.since_ns = 0;
    if (thread->wait.found)
        lock_wait_begin(&thread->lock_wait, task, thread->wait.start_ns, false);
}

static __noinline void scope_watch(struct thread *thread, struct task_struct *task, __u64 now)
{
    identity_thread(task, &thread->key);
    if (!thread->key.tid)
        return;
    thread_restart(thread, now);
    sampler_start(&thread->blocked);
    sampler_start(&thread->briefly_blocked);
    sampler_start(&thread->runnable);
    sampler_start(&thread->growth);
    thread->wait.queue = NULL;
    thread->stay.time_ns = 0;
    thread->left_runtime_ns = task->se.sum_exec_runtime;
    scope_guess_state(thread, task);
    barrier();
    thread->watched = true;
    /* A switch on another CPU may have come between the guess and setting `watched`, so guess
     * again. The atomic addition is only a memory barrier. */
    __sync_fetch_and_add(&thread->thread_poll_mark, 1);
    if (*(volatile __u64 *)&thread->counters.since_ns == now)
        scope_guess_state(thread, task);
}

/* Starts to watch the task if it is `included`. Returns its storage, which a task outside the scope
 * may lack. This allocates, so it must not be called under a run queue's lock. */
static __always_inline struct thread *scope_admit(struct task_struct *task, bool followed,
                                                  bool included, __u64 now)
{
    __u64 flags = followed || included ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0;
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, flags);

    if (!thread) {
        if (flags)
            count(LOST_THREADS);
        return NULL;
    }
    thread->followed = followed;
    if (included && !thread->watched && !task->exit_state)
        scope_watch(thread, task, now);
    return thread;
}

static __always_inline bool scope_is_followed(struct task_struct *task)
{
    struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

    return thread && thread->followed;
}
