/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Allocation probes: a USDT, or the entry of a function such as malloc. Stacks are sampled by
 * bytes. Only source=live probes returns, which rewrites the stack, so Go never gets that. */
#pragma once

#include "bpf/kernel/preemption.h"
#include "bpf/programs/live_blocks.h"
#include "bpf/records/alloc_targets.h"
#include "bpf/runtime/allocations.h"
#include "bpf/stack/sample.h"
#include "bpf/threads/thread.h"

#include <linux/ptrace.h>

#include <bpf/usdt.bpf.h>

#define ALLOC_BASE_SHIFT 10
/* A larger request fails, and allocates nothing. */
#define ALLOC_MAX_BYTES (1ULL << 40)
/* What a return adds to the stack pointer that its function began with. */
#ifdef __TARGET_ARCH_arm64
#define ALLOC_RETURN_BYTES 0
#else
#define ALLOC_RETURN_BYTES 8
#endif

struct alloc_target alloc_targets[ALLOC_MAX_TARGETS];
/* One for each target. Its threads share it without a lock: a lost update only delays a change of
 * rate. */
static struct sampler alloc_samplers[ALLOC_MAX_TARGETS];

/* The outermost call that has yet to return its block. */
struct alloc_call {
    __u64 sp;    /* 0 if there is none */
    __u64 block; /* its ID, if it was sampled */
    __u64 result_at;
    __u32 window;
};

/* These programs can be preempted, so their scratch space is per thread and not per CPU. */
struct alloc_thread {
    struct sampler_state state;
    __u64 count;
    __u64 last_sp;
    __u64 last_return;
    __u32 last_probe;
    struct alloc_thread_state runtime;
    struct alloc_call call;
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
    if (!hit->target->window || !hit->thread ||
        (hit->thread->key.process.pid != hit->target->pid && hit->target->pid != ALLOC_ANY_PID))
        return false;
    hit->own = bpf_task_storage_get(&alloc_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!hit->own)
        return false;
    if (!hit->own->has_started)
        sampler_start(&hit->own->state);
    hit->own->has_started = true;
    return true;
}

/* Returns whether this allocation's stack is wanted, and if so fills in its record. It may stand
 * for more bytes than its own already. */
static __always_inline bool alloc_choose(union alloc_cookie cookie, const struct alloc_hit *hit,
                                         __u64 size_bytes, __u64 weight_bytes)
{
    struct sample_record *sample = &hit->own->record.sample;
    __u64 every = hit->target->every;
    __u64 now = bpf_ktime_get_ns();
    struct sampler_limits limits = {ALLOC_BASE_SHIFT, hit->target->allowance,
                                    hit->target->uses_credit};

    if (!size_bytes || !weight_bytes || weight_bytes > ALLOC_MAX_BYTES)
        return false;
    __sync_fetch_and_add(&hit->target->bytes, weight_bytes);
    if (hit->target->is_changed) {
        hit->target->is_changed = false;
        alloc_samplers[cookie.target % ALLOC_MAX_TARGETS] = (struct sampler){0};
    }
    if (every)
        weight_bytes = ++hit->own->count % every ? 0 : weight_bytes * every;
    else
        weight_bytes = sampler_pick(&alloc_samplers[cookie.target % ALLOC_MAX_TARGETS],
                                    &hit->own->state, weight_bytes, limits, now);
    if (!weight_bytes)
        return false;
    thread_describe(hit->thread, bpf_get_current_task_btf(), now, RECORD_ALLOC, &sample->header);
    sample->memory = (struct memory_detail){
        .weight_bytes = weight_bytes, .size_bytes = size_bytes, .window = hit->target->window};
    hit->own->record.target = cookie.target;
    hit->own->record.role = cookie.role;
    return true;
}

static __always_inline void alloc_set_type(const struct alloc_hit *hit, __u64 name, __u64 length)
{
    struct alloc_record *record = &hit->own->record;

    record->runtime = hit->target->runtime.id;
    barrier_var(length);
    if (length > ALLOC_TYPE_BYTES)
        length = ALLOC_TYPE_BYTES;
    if (!bpf_probe_read_user(record->type, length, (const void *)name))
        record->sample.memory.type_bytes = length;
}

/* Gives the chosen allocation an ID, by which its free is followed. */
static __always_inline __u64 alloc_follow(const struct alloc_hit *hit)
{
    struct sample_record *sample = &hit->own->record.sample;

    return sample->memory.block = live_blocks_new_id(sample->header.time_ns);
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

    if (cookie.role == ALLOC_ROLE_FREE)
        return live_blocks_remove(hit.thread->key.process.pid, alloc_usdt_argument(context, 0));

    __u64 size_bytes = alloc_usdt_argument(context, cookie.size_argument);

    if (hit.target->runtime.id)
        size_bytes =
            runtime_allocation_size(context, hit.target, &hit.own->runtime,
                                    identity_innermost_tid(bpf_get_current_task_btf()), size_bytes);
    if (!alloc_choose(cookie, &hit, size_bytes,
                      cookie.role == ALLOC_ROLE_SAMPLED
                          ? alloc_usdt_argument(context, cookie.weight_argument)
                          : size_bytes))
        return 0;
    if (cookie.role == ALLOC_ROLE_SAMPLED)
        live_blocks_add(hit.thread->key.process.pid, alloc_usdt_argument(context, 0),
                        alloc_follow(&hit));
    else if (cookie.type_argument != ALLOC_NO_ARGUMENT)
        alloc_set_type(&hit, alloc_usdt_argument(context, cookie.type_argument),
                       alloc_usdt_argument(context, cookie.type_argument + 1));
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
    __u64 fourth = PT_REGS_PARM4(context);

    /* The compiler must not choose between the addresses: the verifier wants a fixed one. */
    barrier_var(first);
    barrier_var(second);
    barrier_var(third);
    barrier_var(fourth);
    return index == 0 ? first : index == 1 ? second : index == 2 ? third : index == 3 ? fourth : 1;
}

/* Returns false for a call from within another. A probed return hides the caller's address, so
 * alloc_is_nested() cannot tell. */
static __always_inline bool alloc_enter(struct pt_regs *context, union alloc_cookie cookie,
                                        const struct alloc_hit *hit)
{
    struct alloc_call *call = &hit->own->call;

    if (call->sp >= PT_REGS_SP(context) && call->window == hit->target->window)
        return false;
    call->sp = PT_REGS_SP(context);
    call->block = 0;
    call->result_at = cookie.role == ALLOC_ROLE_STORES_BLOCK ? alloc_call_argument(context, 0) : 0;
    call->window = hit->target->window;
    return true;
}

/* Returns whether the call allocates, and is to be counted. */
static __always_inline bool alloc_take_call(struct pt_regs *context, union alloc_cookie cookie,
                                            const struct alloc_hit *hit)
{
    if (cookie.role == ALLOC_ROLE_FREE || cookie.role == ALLOC_ROLE_RESIZES_BLOCK)
        live_blocks_remove(hit->thread->key.process.pid, alloc_call_argument(context, 0));
    if (cookie.role >= ALLOC_ROLE_RETURNS_BLOCK)
        return alloc_enter(context, cookie, hit);
    return cookie.role == ALLOC_ROLE_REFILL ||
           (cookie.role == ALLOC_ROLE_PLAIN && !alloc_is_nested(context, cookie, hit->own));
}

SEC("uprobe")
int on_alloc_call(struct pt_regs *context)
{
    union alloc_cookie cookie = {bpf_get_attach_cookie(context)};
    struct alloc_hit hit;

    preemption_use_task_stack(context);
    if (!alloc_begin(cookie, &hit) || !alloc_take_call(context, cookie, &hit))
        return 0;

    __u64 size_bytes = alloc_call_argument(context, cookie.size_argument) *
                       alloc_call_argument(context, cookie.count_argument);

    if (!alloc_choose(cookie, &hit, size_bytes,
                      cookie.role == ALLOC_ROLE_REFILL
                          ? alloc_call_argument(context, cookie.weight_argument)
                          : size_bytes))
        return 0;
    if (cookie.role == ALLOC_ROLE_REFILL) {
        __u64 length;
        __u64 name = runtime_class_name(hit.target, alloc_call_argument(context, 0), &length);

        alloc_set_type(&hit, name, length);
    } else if (cookie.role != ALLOC_ROLE_PLAIN) {
        hit.own->call.block = alloc_follow(&hit);
    }
    alloc_send(context, &hit);
    return 0;
}

SEC("uretprobe")
int on_alloc_return(struct pt_regs *context)
{
    union alloc_cookie cookie = {bpf_get_attach_cookie(context)};
    struct alloc_hit hit;

    preemption_use_task_stack(context);
    if (!alloc_begin(cookie, &hit))
        return 0;

    struct alloc_call *call = &hit.own->call;
    __u64 address = PT_REGS_RC(context);

    if (!call->sp || PT_REGS_SP(context) < call->sp + ALLOC_RETURN_BYTES)
        return 0;
    call->sp = 0;
    if (!call->block || call->window != hit.target->window)
        return 0;
    if (call->result_at &&
        ((int)address || bpf_probe_read_user(&address, sizeof(address), (void *)call->result_at)))
        return 0;
    if (address)
        live_blocks_add(hit.thread->key.process.pid, address, call->block);
    return 0;
}
