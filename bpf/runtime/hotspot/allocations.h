/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the size and the class of a Java allocation where its probe passes neither. For BPF only.
 */
#pragma once

#include "bpf/records/alloc_targets.h"
#include "bpf/runtime/hotspot/allocation_offsets.h"

#include <linux/ptrace.h>

static __always_inline __u64 hotspot_read_user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

/* Generated code keeps its JavaThread in a register, which is unchanged when the probe fires. */
static __always_inline __u64 hotspot_probed_thread(struct pt_regs *context,
                                                   const struct hotspot_allocation_offsets *at,
                                                   __u32 tid)
{
#ifdef __TARGET_ARCH_arm64
    __u64 thread = ((struct user_pt_regs *)context)->regs[28];
#else
    __u64 thread = context->r15;
#endif
    __u64 os_thread = hotspot_read_user_word(thread + at->os_thread);

    return (__u32)hotspot_read_user_word(os_thread + at->os_thread_id) == tid ? thread : 0;
}

/* The growth of the thread's own count since its last hit. A thread that has not come from
 * generated code yet has come through the JVM's C++, which does pass a size. */
static __always_inline __u64 hotspot_allocation_size(struct pt_regs *context,
                                                     const struct alloc_target *target,
                                                     struct alloc_thread_state *state, __u32 tid,
                                                     __u64 passed_bytes)
{
    const struct hotspot_allocation_offsets *at = (const void *)target->runtime.data;
    __u32 window = target->window;
    bool is_first = state->window != window;

    if (!at->os_thread)
        return passed_bytes;
    if (is_first || !state->thread)
        state->thread = hotspot_probed_thread(context, at, tid);
    if (!state->thread)
        return passed_bytes;

    __u64 before = state->bytes;

    state->window = window;
    state->bytes = hotspot_read_user_word(state->thread + at->retired_bytes) +
                   hotspot_read_user_word(state->thread + at->buffer_top) -
                   hotspot_read_user_word(state->thread + at->buffer_start);
    return is_first ? 0 : state->bytes - before;
}

static __always_inline __u64 hotspot_class_name(const struct alloc_target *target, __u64 klass,
                                                __u64 *length)
{
    const struct hotspot_allocation_offsets *at = (const void *)target->runtime.data;
    __u64 symbol = hotspot_read_user_word(klass + at->klass_name);

    *length = (__u16)hotspot_read_user_word(symbol + at->symbol_length);
    return symbol + at->symbol_body;
}
