/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Makes a uprobe's program safe to preempt.
 *
 * Since Linux 6.13 such a program keeps its variables on a private stack, of which each CPU has
 * one. But it can be preempted by another thread that runs the same program, which overwrites them,
 * pointers included, and the kernel crashes. The verifier gives no private stack to a program that
 * has a tail call, so these programs have one that leads nowhere. */
#pragma once

#include "bpf/kernel/types.h"

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} no_programs SEC(".maps");

/* Call it from the main function of every uprobe and USDT program. */
static __always_inline void preemption_use_task_stack(void *context)
{
    if (bpf_core_field_exists(struct bpf_prog_aux, priv_stack_ptr))
        bpf_tail_call(context, &no_programs, 0);
}
