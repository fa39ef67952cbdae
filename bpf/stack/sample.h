/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends a sample with the current stack. Every program that takes stacks ends here. */
#pragma once

#include "bpf/kernel/rings.h"
#include "bpf/stack/novelty.h"
#include "bpf/stack/stack.h"

/* A runtime's name for a thread is read from live memory too, so a new thread counts as well. */
static __always_inline void sample_raise(const struct stack_traits *traits)
{
    __u64 ids = bpf_get_current_pid_tgid();

    if (traits->has_missed)
        ring_raise(URGENT_CODE);
    if (traits->runtime_hash &&
        novelty_is_new(traits->runtime_hash + (ids >> 32)) + novelty_is_new(ids) > 0)
        ring_raise(URGENT_FRAMES);
}

/* `owner` is the process whose user stack is wanted, or a key with no PID for the kernel's alone.
 * Counts the sample as `taken`, and as `lost` too if it could not be sent. */
static __always_inline bool sample_send_sized(void *context, const struct process_key *owner,
                                              const void *record, __u32 record_bytes,
                                              enum counter taken, enum counter lost)
{
    void *ring = ring_of_this_cpu();
    __u64 began_ns = ((const struct record_header *)record)->time_ns;
    struct stack_traits traits = {.wants_labels = taken == COUNTER_CPU_SAMPLES ||
                                                  taken == COUNTER_WAIT_SAMPLES};
    bool sent = ring && !stack_output(context, ring, owner, record, record_bytes, ring_flags(ring),
                                      &traits);

    sample_raise(&traits);
    count_many(COUNTER_STACK_NS, bpf_ktime_get_ns() - began_ns);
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
