/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Remembers which chains of runtime functions, and which of their threads, the collector has been
 * sent. They are named from the process's memory, so the first sight of one asks for a prompt
 * drain. One that is forgotten costs only another drain. */
#pragma once

#include "bpf/kernel/types.h"

#define NOVELTY_BITS 13

__u32 novelty_seen[1 << NOVELTY_BITS];

static __always_inline bool novelty_is_new(__u64 key)
{
    __u64 hash = key * 0x9e3779b97f4a7c15ULL;
    __u32 *seen = &novelty_seen[hash >> (64 - NOVELTY_BITS)];

    if (*seen == (__u32)(hash >> 16))
        return false;
    *seen = hash >> 16;
    return true;
}
