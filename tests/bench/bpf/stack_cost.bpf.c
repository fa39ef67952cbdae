/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Times our walker and the kernel's in the same clock ticks, taking each method for a while. */
#include "tests/bench/bpf/stack_cost.h"
#include "bpf/stack/stack.h"

enum {
    TICKS_PER_TURN = 50
};

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 22);
} ring SEC(".maps");

struct task_struct___cost {
    __u64 start_boottime;
    __u64 self_exec_id;
} __attribute__((preserve_access_index));

static struct {
    __u64 ticks;
    __u64 frames[2 * STACK_MAX_KERNEL_FRAMES];
} scratch;

static __always_inline void sample_by_frame_pointers(void *context)
{
    enum {
        HALF_BYTES = sizeof(scratch.frames) / 2
    };
    long kernel_bytes = bpf_get_stack(context, scratch.frames, HALF_BYTES, 0);

    if (kernel_bytes < 0 || kernel_bytes > HALF_BYTES)
        return;

    long user_bytes =
        bpf_get_stack(context, (char *)scratch.frames + kernel_bytes, HALF_BYTES, BPF_F_USER_STACK);

    if (user_bytes > 0 && user_bytes <= HALF_BYTES)
        bpf_ringbuf_output(&ring, scratch.frames, kernel_bytes + user_bytes, BPF_RB_NO_WAKEUP);
}

static __always_inline void walk_alone(const struct process_key *process)
{
    struct stack_slot *slot = stack_claim_slot();

    if (!slot)
        return;
    slot->walk.lookup.process = *process;
    if (stack_begin(slot, bpf_get_current_task_btf(), 0, true))
        stack_walk(slot);
    slot->busy = 0;
}

SEC("perf_event")
int on_tick(void *context)
{
    struct task_struct___cost *task = (void *)bpf_get_current_task_btf();
    __u64 method = scratch.ticks++ / TICKS_PER_TURN % METHOD_COUNT;
    struct measurement record = {
        .process = {task->start_boottime, bpf_get_current_pid_tgid() >> 32, task->self_exec_id},
        .method = METHOD_COUNT,
        .time_ns = bpf_ktime_get_ns(),
    };

    if (method == METHOD_KERNEL_WALK)
        bpf_get_stack(context, scratch.frames, sizeof(scratch.frames) / 2, BPF_F_USER_STACK);
    else if (method == METHOD_OUR_WALK)
        walk_alone(&record.process);
    else if (method == METHOD_KERNEL_SAMPLE)
        sample_by_frame_pointers(context);
    else if (method == METHOD_OUR_SAMPLE)
        stack_output(context, &ring, &record.process, &record, sizeof(record), BPF_RB_NO_WAKEUP,
                     &(struct stack_traits){0});
    record.cost_ns = bpf_ktime_get_ns() - record.time_ns;
    record.method = method;
    bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
    return 0;
}
