/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Small reads for runtimes' walkers. A failed read gives 0, which is no valid pointer, so a chain
 * of reads needs only one check, at its end. */
#pragma once

#include <stddef.h>

#include "bpf/walk/walk.h"

enum {
    WALK_PACKED_BITS = 20,
    WALK_PACKED_MAX = (1 << WALK_PACKED_BITS) - 1,
};

/* In BPF a failed read clears its target. With no branch here, the verifier has one path. */
WALK_INLINE void walk_fetch(struct walk *walk, __u64 address, void *out, __u32 size)
{
#ifdef __bpf__
    walk_read(walk, address, out, size);
#else
    if (!walk_read(walk, address, out, size))
        __builtin_memset(out, 0, size);
#endif
}

/* It uses the last word of the walk's buffer. */
WALK_INLINE __u64 walk_peek(struct walk *walk, __u64 address)
{
    __u64 *word = &walk->buffer[sizeof(walk->buffer) / 8 - 1];

    walk_fetch(walk, address, word, sizeof(*word));
    return *word;
}

WALK_INLINE __u64 walk_mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

/* An aligned address, and a number up to WALK_PACKED_MAX, in one word. */
WALK_INLINE __u64 walk_pack(__u64 address, __u64 number)
{
    return address >> 3 << WALK_PACKED_BITS | (number & WALK_PACKED_MAX);
}

WALK_INLINE __u64 walk_packed_address(__u64 packed)
{
    return packed >> WALK_PACKED_BITS << 3;
}
