/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends a sample with the current stack. Every program that takes stacks ends here. */
#pragma once

#include "bpf/kernel/rings.h"
#include "bpf/stack/stack.h"

/* `owner` is the process whose user stack is wanted, or a key with no PID for the kernel's alone.
 * Counts the sample as `taken`, and as `lost` too if it could not be sent. */
static __always_inline bool sample_send_sized(void *context, const struct process_key *owner,
                                              const void *record, __u32 record_bytes,
                                              enum counter taken, enum counter lost)
{
    void *ring = ring_of_this_cpu();
    __u64 began_ns = ((const struct record_header *)record)->time_ns;
    bool sent = ring && !stack_output(context, ring, owner, record, record_bytes, ring_flags(ring));

    count_many(COUNTER_STACK_NS, bpf_ktime_get_ns() - began_ns);
    ring_raise(URGENT_FRAMES);
    count(taken);
    if (!sent && lost == LOST_WAIT_SAMPLES)
        count_loss(lost, ((const struct sample_record *)record)->wait.start_ns);
    else if (!sent)
        count(lost);
    return sent;
}

static __always_inline bool sample_send(void *context, const struct process_key *owner,
                                        const struct sample_record *record, enum counter taken,
                                        enum counter lost)
{
    return sample_send_sized(context, owner, record, sizeof(*record), taken, lost);
}
