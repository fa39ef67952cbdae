/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Remembers sampled blocks until they are freed. A block's stack goes to the collector with its ID,
 * and the collector looks here for the IDs that are left. A free therefore sends nothing. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/records/live_blocks.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_LIVE_BLOCKS);
    __type(key, struct block_key);
    __type(value, __u64);
} live_blocks SEC(".maps");

/* Blocks that found no room, here or in the table of the library that sampled them. */
__u64 live_blocks_overflows;

static __always_inline __u64 live_blocks_new_id(__u64 now)
{
    return (now & ~BLOCK_ID_CPU_MASK) | (bpf_get_smp_processor_id() & BLOCK_ID_CPU_MASK);
}

__noinline int live_blocks_add(__u64 pid, __u64 address, __u64 id)
{
    struct block_key key = {address, pid};

    if (!address || bpf_map_update_elem(&live_blocks, &key, &id, BPF_ANY))
        __sync_fetch_and_add(&live_blocks_overflows, 1);
    return 0;
}

/* Most frees are of other blocks, and a look-up takes no lock. */
__noinline int live_blocks_remove(__u64 pid, __u64 address)
{
    struct block_key key = {address, pid};

    if (address && bpf_map_lookup_elem(&live_blocks, &key))
        bpf_map_delete_elem(&live_blocks, &key);
    return 0;
}
