/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Measures the time that the hooks on switches, wake-ups and page faults take, without their
 * stacks. Reading the clock costs a good part of a hook, so only some calls are timed. The kernel's
 * call of the hook is not seen, and one reading of the clock is counted in its place. */
#pragma once

#include "bpf/kernel/types.h"

/* A prime, so that it does not keep step with a program's pattern of calls. */
#define HOOK_TIMING_INTERVAL 127
/* A call that took longer was interrupted. */
#define HOOK_LONGEST_NS 20000

__u64 hook_ns __attribute__((aligned(64)));

/* `calls` belongs to this CPU. Returns 0 if this call is not to be timed. */
static __always_inline __u64 hook_time_begin(__u32 *calls)
{
    if (++*calls < HOOK_TIMING_INTERVAL)
        return 0;
    *calls = 0;
    return bpf_ktime_get_ns();
}

static __always_inline void hook_time_end(__u64 began_ns)
{
    __u64 spent_ns = began_ns ? bpf_ktime_get_ns() - began_ns : 0;

    if (spent_ns && spent_ns < HOOK_LONGEST_NS)
        __sync_fetch_and_add(&hook_ns, spent_ns * HOOK_TIMING_INTERVAL);
}
