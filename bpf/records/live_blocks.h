/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The map of sampled blocks that have not been freed. Its values are their IDs. */
#pragma once

#include <linux/types.h>

#define MAX_LIVE_BLOCKS 32768
/* An ID is the time of the allocation, with a CPU's number in these bits. */
#define BLOCK_ID_CPU_MASK 0x3ffULL

struct block_key {
    __u64 address;
    __u64 pid;
};
