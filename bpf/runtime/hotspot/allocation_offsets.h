/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot's `data` in struct alloc_runtime. */
#pragma once

#include <linux/types.h>

struct hotspot_allocation_offsets {
    /* These lead from a class to its name. */
    __u32 klass_name;
    __u32 symbol_length;
    __u32 symbol_body;
    /* These lead to what a JavaThread has allocated. Up to JDK 17, generated code calls the USDT
     * without a size, so that argument is whatever a register held. All zero where it can be
     * trusted. */
    __u32 os_thread;
    __u32 os_thread_id;
    __u32 retired_bytes;
    __u32 buffer_start;
    __u32 buffer_top;
};
