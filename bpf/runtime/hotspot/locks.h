/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the monitor, or the blocker of LockSupport.park(), that the current Java thread waits for.
 */
#pragma once

#include "bpf/runtime/hotspot/continuation.h"
#include "bpf/runtime/hotspot/layout.h"
#include "bpf/walk/thread_locals.h"

enum {
    HOTSPOT_SEARCHED_KEYS = 8,
    HOTSPOT_BLOCKER_TAG = 1, /* monitors are aligned, so none has this bit */
};

struct hotspot_thread {
    __u64 address; /* of its JavaThread */
    struct hotspot_locks at;
};

/* A failed read gives 0. */
static __always_inline __u64 hotspot_user_word(__u64 address)
{
    __u64 word;

    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

/* HotSpot keeps each Thread under a pthread key, whose value follows a sequence number. */
static __always_inline void hotspot_find_thread(struct hotspot_thread *thread,
                                                const struct hotspot_layout *layout,
                                                __u64 thread_pointer, __u32 tid)
{
    if (thread->address || !layout->locks.pending_monitor)
        return;
    for (__u64 key = 0; key < HOTSPOT_SEARCHED_KEYS; key++) {
        __u64 value = hotspot_user_word(thread_pointer + THREAD_KEYS_OFFSET + 16 * key + 8);

        if (value && (__u32)hotspot_user_word(hotspot_user_word(value + layout->locks.os_thread) +
                                              layout->locks.thread_id) == tid) {
            thread->at = layout->locks;
            thread->address = value;
            return;
        }
    }
}

static __always_inline __u64 hotspot_follow(const struct hotspot_locks *at, __u64 field)
{
    __u64 object = hotspot_user_word(field);

    if (at->has_handles)
        object = hotspot_user_word(object);
    return at->has_colours ? hotspot_uncolour(object) : object;
}

static __always_inline __u64 hotspot_awaited_lock(const struct hotspot_thread *thread)
{
    const struct hotspot_locks *at = &thread->at;
    __u64 monitor = hotspot_user_word(thread->address + at->pending_monitor);

    if (monitor)
        return monitor;

    __u64 blocker =
        hotspot_user_word(hotspot_follow(at, thread->address + at->thread_object) + at->blocker);

    blocker = at->is_narrow     ? (__u32)blocker
              : at->has_colours ? hotspot_uncolour(blocker)
                                : blocker;
    return blocker ? blocker << 1 | HOTSPOT_BLOCKER_TAG : 0;
}

static __always_inline __u64 hotspot_monitor_object(const struct hotspot_thread *thread, __u64 lock)
{
    return !lock || lock & HOTSPOT_BLOCKER_TAG
               ? 0
               : hotspot_follow(&thread->at, lock + thread->at.monitor_object);
}
