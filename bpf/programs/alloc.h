/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Allocation probes: a USDT, or the entry of a function such as malloc. Stacks are sampled by
 * bytes. Nothing probes a return, which would rewrite the stack under a runtime such as Go's. */
#pragma once

#include "bpf/kernel/preemption.h"
#include "bpf/records/alloc_targets.h"
#include "bpf/runtime/allocations.h"
#include "bpf/stack/sample.h"
#include "bpf/threads/thread.h"

#include <linux/ptrace.h>

#include <bpf/usdt.bpf.h>

#define ALLOC_BASE_SHIFT 10
/* A larger request fails, and allocates nothing. */
#define ALLOC_MAX_BYTES (1ULL << 40)

struct alloc_target alloc_targets[ALLOC_MAX_TARGETS];
/* One for each target. Its threads share it without a lock: a lost update only delays a change of
 * rate. */
static struct sampler alloc_samplers[ALLOC_MAX_TARGETS];

/* These programs can be preempted, so their scratch space is per thread and not per CPU. */
struct alloc_thread {
    struct sampler_state state;
    __u64 count;
    __u64 last_sp;
    __u64 last_return;
    __u32 last_probe;
    struct alloc_thread_state runtime;
    bool has_started;
    struct alloc_record record;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct alloc_thread);
} alloc_threads SEC(".maps");

struct alloc_hit {
    struct thread *thread;
    struct alloc_thread *own;
    struct alloc_target *target;
};

/* Counts the hit, and returns whether it lies in a window. */
static __always_inline bool alloc_begin(union alloc_cookie cookie, struct alloc_hit *hit)
{
    struct task_struct *task = bpf_get_current_task_btf();

    hit->target = &alloc_targets[cookie.target % ALLOC_MAX_TARGETS];
    __sync_fetch_and_add(&hit->target->probes[cookie.probe % ALLOC_MAX_PROBES].hits, 1);
    hit->thread = thread_watched(task);
    if (!hit->target->window || !hit->thread || hit->thread->key.process.pid != hit->target->pid)
        return false;
    hit->own = bpf_task_storage_get(&alloc_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!hit->own)
        return false;
    if (!hit->own->has_started)
        sampler_start(&hit->own->state);
    hit->own->has_started = true;
    return true;
}

/* Returns whether this allocation's stack is wanted, and if so fills in its record. */
static __always_inline bool alloc_choose(union alloc_cookie cookie, const struct alloc_hit *hit,
                                         __u64 size_bytes)
{
    struct sample_record *sample = &hit->own->record.sample;
    __u64 every = hit->target->every;
    __u64 now = bpf_ktime_get_ns();
    struct sampler_limits limits = {ALLOC_BASE_SHIFT, 2 * settings.wait_allowance};
    __u64 weight_bytes;

    if (!size_bytes || size_bytes > ALLOC_MAX_BYTES)
        return false;
    __sync_fetch_and_add(&hit->target->bytes, size_bytes);
    if (every)
        weight_bytes = ++hit->own->count % every ? 0 : size_bytes * every;
    else
        weight_bytes = sampler_pick(&alloc_samplers[cookie.target % ALLOC_MAX_TARGETS],
                                    &hit->own->state, size_bytes, limits, now);
    if (!weight_bytes)
        return false;
    thread_describe(hit->thread, bpf_get_current_task_btf(), now, RECORD_ALLOC, &sample->header);
    sample->memory = (struct memory_detail){
        .weight_bytes = weight_bytes, .size_bytes = size_bytes, .window = hit->target->window};
    return true;
}

static __always_inline void alloc_send(void *context, const struct alloc_hit *hit)
{
    const struct alloc_record *record = &hit->own->record;

    sample_send_sized(context, &hit->thread->key.process, record, sizeof(*record),
                      COUNTER_ALLOC_SAMPLES, LOST_ALLOC_SAMPLES);
    __sync_fetch_and_add(&hit->target->stack_ns,
                         bpf_ktime_get_ns() - record->sample.header.time_ns);
}

static __always_inline __u64 alloc_usdt_argument(struct pt_regs *context, __u64 index)
{
    long value = 0;

    return bpf_usdt_arg(context, index, &value) ? 0 : value;
}

SEC("usdt")
int on_alloc_usdt(struct pt_regs *context)
{
    union alloc_cookie cookie = {bpf_usdt_cookie(context)};
    struct alloc_hit hit;

    preemption_use_task_stack(context);
    if (!alloc_begin(cookie, &hit))
        return 0;

    __u64 size_bytes = alloc_usdt_argument(context, cookie.size_argument);

    if (hit.target->runtime.id)
        size_bytes =
            runtime_allocation_size(context, hit.target, &hit.own->runtime,
                                    identity_innermost_tid(bpf_get_current_task_btf()), size_bytes);
    if (!alloc_choose(cookie, &hit, size_bytes))
        return 0;
    if (cookie.type_argument != ALLOC_NO_ARGUMENT) {
        struct alloc_record *record = &hit.own->record;
        __u64 name = alloc_usdt_argument(context, cookie.type_argument);
        __u64 length = alloc_usdt_argument(context, cookie.type_argument + 1);

        record->runtime = hit.target->runtime.id;
        barrier_var(length);
        if (length > ALLOC_TYPE_BYTES)
            length = ALLOC_TYPE_BYTES;
        if (!bpf_probe_read_user(record->type, length, (const void *)name))
            record->sample.memory.type_bytes = length;
    }
    alloc_send(context, &hit);
    return 0;
}

__noinline int alloc_is_in_probed_function(__u32 index, __u64 address)
{
    const struct alloc_target *target = &alloc_targets[index % ALLOC_MAX_TARGETS];

    for (__u32 i = 0; i < ALLOC_MAX_PROBES && i < target->probe_count; i++) {
        if (address - target->probes[i].start < target->probes[i].end - target->probes[i].start)
            return true;
    }
    return false;
}

/* Whether another probed function made this call, as `new` calls malloc, or jumped here, as realloc
 * does when it is given NULL. */
static __always_inline bool alloc_is_nested(struct pt_regs *context, union alloc_cookie cookie,
                                            struct alloc_thread *own)
{
    __u64 sp = PT_REGS_SP(context);
    __u64 return_address = 0;

#ifdef __TARGET_ARCH_arm64
    return_address = PT_REGS_RET(context);
#else
    bpf_probe_read_user(&return_address, sizeof(return_address), (const void *)sp);
#endif
    if (sp == own->last_sp && return_address == own->last_return && cookie.probe != own->last_probe)
        return true;
    if (alloc_is_in_probed_function(cookie.target, return_address - 1))
        return true;
    own->last_sp = sp;
    own->last_return = return_address;
    own->last_probe = cookie.probe;
    return false;
}

static __always_inline __u64 alloc_call_argument(struct pt_regs *context, __u8 index)
{
    __u64 first = PT_REGS_PARM1(context);
    __u64 second = PT_REGS_PARM2(context);
    __u64 third = PT_REGS_PARM3(context);

    /* The compiler must not choose between the addresses: the verifier wants a fixed one. */
    barrier_var(first);
    barrier_var(second);
    barrier_var(third);
    return index == 0 ? first : index == 1 ? second : index == 2 ? third : 1;
}

SEC("uprobe")
int on_alloc_call(struct pt_regs *context)
{
    union alloc_cookie cookie = {bpf_get_attach_cookie(context)};
    __u64 size_bytes = alloc_call_argument(context, cookie.size_argument) *
                       alloc_call_argument(context, cookie.count_argument);
    struct alloc_hit hit;

    preemption_use_task_stack(context);
    if (alloc_begin(cookie, &hit) && !alloc_is_nested(context, cookie, hit.own) &&
        alloc_choose(cookie, &hit, size_bytes))
        alloc_send(context, &hit);
    return 0;
}
