/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Says when records were lost. A full ring cannot carry that news, and the collector may not read
 * the counters until much later. So BPF also counts each loss in the slot of its second, and the
 * collector empties the slots of the seconds that have passed. */
#pragma once

#include "bpf/records/records.h"

#define LOSS_SLOTS 1024 /* a power of two; they are used in a circle */
#define LOSS_SLOT_NS 1000000000ULL
#define LOSS_KINDS (COUNTERS - FIRST_LOSS)
#define LOSS_MAX_REACH 0xffff

struct loss_slot {
    __u32 counts[LOSS_KINDS];
    /* A record of a wait, or of a thread's counters, also tells of the time before it. This is the
     * most slots that a lost one reached back. */
    __u16 reach[LOSS_KINDS];
};

/* `phase_ns` is that of the buckets, so that no slot lies across the edge of one. */
static inline __u64 loss_slot_number(__u64 time_ns, __u64 phase_ns)
{
    return (time_ns + phase_ns) / LOSS_SLOT_NS;
}
