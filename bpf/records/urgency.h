/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The collector drains the rings once a second. This is how BPF tells it of a record that cannot
 * wait so long, because what names it may be gone by then. */
#pragma once

#include <linux/types.h>

enum urgency {
    URGENT_CODE,   /* a walk met code that the collector has not described, or a process ended */
    URGENT_FRAMES, /* a stack has runtime frames that are new, and are named from live memory */
    URGENCIES,
};

/* BPF sets `is_raised`, and the collector clears it when it drains. While the collector sets
 * `is_awaited`, raising also wakes it. Every CPU reads these, so they are written only to change.
 */
struct urgent_flags {
    __u32 is_raised[URGENCIES];
    __u32 is_awaited[URGENCIES];
} __attribute__((aligned(64)));
