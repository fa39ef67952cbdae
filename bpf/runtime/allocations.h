/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table of the runtimes whose allocation probe does not always pass a size and a name.
 * For BPF only. */
#pragma once

#include "bpf/runtime/hotspot/allocations.h"

/* `tid` is the thread's ID in its own PID namespace. */
static __always_inline __u64 runtime_allocation_size(struct pt_regs *context,
                                                     const struct alloc_target *target,
                                                     struct alloc_thread_state *state, __u32 tid,
                                                     __u64 passed_bytes)
{
    switch (target->runtime.id) {
    case WALK_RUNTIME_HOTSPOT:
        return hotspot_allocation_size(context, target, state, tid, passed_bytes);
    default:
        return passed_bytes;
    }
}

/* Returns the address of a class's name. */
static __always_inline __u64 runtime_class_name(const struct alloc_target *target, __u64 class,
                                                __u64 *length)
{
    switch (target->runtime.id) {
    case WALK_RUNTIME_HOTSPOT:
        return hotspot_class_name(target, class, length);
    default:
        return *length = 0;
    }
}
