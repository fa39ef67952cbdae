/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The rings that carry records to the collector, and counters of the records that did not fit.
 *
 * Each ring has a lock, so samples use one ring per group of CPUs. Blocked stacks have a ring to
 * themselves, because their program can sleep in the middle of a record, which holds up all records
 * behind it. Thread reports are rare and must stay in order, so they share one. The collector
 * drains on a timer: waking it for each record would cause the very switches that are being
 * measured. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/records/loss_slots.h"
#include "bpf/records/urgency.h"

struct sample_ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
};

/* The collector sets the sizes, and makes the rings. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, struct sample_ring);
} sample_rings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} report_ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, COUNTERS);
    __type(key, __u32);
    __type(value, __u64);
} event_counters SEC(".maps");

struct settings settings;
struct urgent_flags urgent_flags;
struct loss_slot loss_slots[LOSS_SLOTS];

static __always_inline void count_many(enum counter counter, __u64 amount)
{
    __u32 key = counter;
    __u64 *value = bpf_map_lookup_elem(&event_counters, &key);

    /* An interrupt may count on the same CPU. */
    if (value)
        __sync_fetch_and_add(value, amount);
}

/* `since_ns` is the earliest time that the record would have told of, or 0 for the present. */
static __always_inline void count_loss(enum counter counter, __u64 since_ns)
{
    __u64 number = loss_slot_number(bpf_ktime_get_ns(), settings.bucket_phase_ns);
    struct loss_slot *slot = &loss_slots[number % LOSS_SLOTS];
    __u64 reach = since_ns ? number - loss_slot_number(since_ns, settings.bucket_phase_ns) : 0;

    if (reach > slot->reach[counter - FIRST_LOSS])
        slot->reach[counter - FIRST_LOSS] = reach < LOSS_MAX_REACH ? reach : LOSS_MAX_REACH;
    __sync_fetch_and_add(&slot->counts[counter - FIRST_LOSS], 1);
    count_many(counter, 1);
}

static __always_inline void count(enum counter counter)
{
    if (counter >= FIRST_LOSS)
        count_loss(counter, 0);
    else
        count_many(counter, 1);
}

static __always_inline void *ring_of_this_cpu(void)
{
    __u32 group = BLOCKED_STACKS_RING + 1 + bpf_get_smp_processor_id() / CPUS_PER_RING;

    return bpf_map_lookup_elem(&sample_rings, &group);
}

static __always_inline bool ring_is_filling(void *ring)
{
    return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
           bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 4;
}

/* Wakes the collector only when its timer might come too late. */
static __always_inline __u64 ring_flags(void *ring)
{
    return ring_is_filling(ring) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* Asks for a prompt drain. Call it after the record that needs one has been written. */
static __always_inline void ring_raise(enum urgency urgency)
{
    void *nothing;

    if (urgent_flags.is_raised[urgency] ||
        __sync_lock_test_and_set(&urgent_flags.is_raised[urgency], 1) ||
        !urgent_flags.is_awaited[urgency])
        return;
    nothing = bpf_ringbuf_reserve(&report_ring, 8, 0);
    if (nothing)
        bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}
