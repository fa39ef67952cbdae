/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the two halves of the stack_cost benchmark share. */
#pragma once

#include "bpf/records/stack_record.h"

enum method {
    METHOD_NOTHING,
    METHOD_KERNEL_WALK,
    METHOD_OUR_WALK,
    METHOD_KERNEL_SAMPLE,
    METHOD_OUR_SAMPLE,
    METHOD_COUNT,
};

/* `method` is METHOD_COUNT for the header of a stack. */
struct measurement {
    struct process_key process;
    __u64 time_ns;
    __u64 cost_ns;
    __u64 method;
};
