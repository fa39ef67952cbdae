/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Counts the cost of each stream of samples, and sheds a part of those that the budget has given a
 * threshold. A sample below it is kept at random and then weighs the threshold, so totals stay
 * unbiased. Heavier samples are all kept. Only samples that were chosen already come here. */
#pragma once

#include "bpf/kernel/syscall.h"
#include "bpf/records/streams.h"
#include "bpf/threads/thread.h"

#include <linux/errno.h>

/* A process younger than this may be gone before the budget's next review. */
#define YOUNG_PROCESS_NS 5000000000ULL
#define PAYER_GENERATIONS 8

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_STREAMS);
    __type(key, struct stream_key);
    __type(value, struct stream);
} streams SEC(".maps");

/* A young process's samples belong to its nearest older ancestor, such as a build's `make`. */
static __always_inline __u32 shedding_payer(const struct thread *thread, struct task_struct *task)
{
    __u64 now = bpf_ktime_get_boot_ns();

    if (thread->key.process.start_ns + YOUNG_PROCESS_NS < now)
        return thread->key.process.pid;

    struct task_struct *leader = BPF_CORE_READ(task, group_leader);

    for (int i = 0; i < PAYER_GENERATIONS; i++) {
        leader = BPF_CORE_READ(leader, real_parent, group_leader);
        if (BPF_CORE_READ(leader, start_boottime) + YOUNG_PROCESS_NS < now)
            break;
    }
    return identity_tid(leader);
}

static __noinline struct stream *shedding_stream(const struct thread *thread,
                                                 struct task_struct *task, enum stream_kind kind)
{
    static const struct stream empty;
    struct stream_key key = {shedding_payer(thread, task), kind};
    struct stream *stream = bpf_map_lookup_elem(&streams, &key);

    if (stream)
        return stream;
    if (bpf_map_update_elem(&streams, &key, &empty, BPF_NOEXIST) == -E2BIG)
        key.pid = 0;
    return bpf_map_lookup_elem(&streams, &key);
}

/* Returns the weight that a sample of `task` is to have, or 0 if it is shed. */
static __always_inline __u64 shedding_weigh(const struct thread *thread, struct task_struct *task,
                                            enum stream_kind kind, __u64 weight, bool may_shed)
{
    struct stream *stream = weight ? shedding_stream(thread, task, kind) : NULL;

    if (!stream)
        return weight;

    __u64 threshold = stream->threshold;

    __sync_fetch_and_add(&stream->offered, 1);
    __sync_fetch_and_add(&stream->offered_weight, weight);
    if (may_shed && weight < threshold) {
        if (((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % threshold >= weight)
            return 0;
        weight = threshold;
    }
    __sync_fetch_and_add(&stream->kept, 1);
    return weight;
}

/* Chooses among waits. A thread's rare stall is not shed along with its process's polling. */
static __always_inline __u64 shedding_weigh_wait(struct thread *thread, struct task_struct *task,
                                                 enum stream_kind kind,
                                                 struct sampler samplers[WAIT_CLASSES],
                                                 __u64 length_ns, __u64 now)
{
    struct sampler_state *state = kind == STREAM_BLOCKED ? &thread->blocked : &thread->runnable;
    __u64 place = 0;
    bool is_routine;

    if (kind == STREAM_BLOCKED && length_ns >= LONG_WAIT_NS) {
        const struct pt_regs___call *saved = syscall_registers(task);

        place = (saved->sp << 16) + SYSCALL_NUMBER(saved);
    }

    __u64 weight_ns =
        sampler_weigh(samplers, state, kind == STREAM_BLOCKED ? &thread->briefly_blocked : state,
                      length_ns, place, kind == STREAM_RUNNABLE, now, &is_routine);

    return shedding_weigh(thread, task, kind, weight_ns, is_routine);
}

/* Call it after taking a stack for a sample of `task`, which began at `began_ns`. */
static __always_inline void shedding_charge(const struct thread *thread, struct task_struct *task,
                                            enum stream_kind kind, __u64 began_ns)
{
    struct stream *stream = shedding_stream(thread, task, kind);

    if (stream)
        __sync_fetch_and_add(&stream->stack_ns, bpf_ktime_get_ns() - began_ns);
}
