/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table of the runtimes whose threads each wait on a futex of their own, so that only the
 * runtime's state says which lock a wait is for. For BPF only, and for the current thread. */
#pragma once

#include "bpf/runtime/hotspot/locks.h"

#define RUNTIME_WITH_LOCKS WALK_RUNTIME_HOTSPOT

/* Kept for each thread. All zero until runtime_locks_find() succeeds. */
struct runtime_locks {
    struct hotspot_thread hotspot;
};

/* `data` is that of RUNTIME_WITH_LOCKS, and `tid` the thread's ID in its own PID namespace. */
static __always_inline void runtime_locks_find(struct runtime_locks *locks, const void *data,
                                               __u64 thread_pointer, __u32 tid)
{
    hotspot_find_thread(&locks->hotspot, data, thread_pointer, tid);
}

/* A number that is the same for all who wait for one lock, or 0. */
static __always_inline __u64 runtime_awaited_lock(const struct runtime_locks *locks)
{
    return locks->hotspot.address ? hotspot_awaited_lock(&locks->hotspot) : 0;
}

/* The address of the object whose monitor that lock is, or 0. */
static __always_inline __u64 runtime_lock_object(const struct runtime_locks *locks, __u64 lock)
{
    return hotspot_monitor_object(&locks->hotspot, lock);
}
