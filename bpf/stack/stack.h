/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes a task's kernel and user stacks, and writes them to a ring as one record: the caller's
 * header, then a struct raw_stack. Where the walk meets code that the host has not described, the
 * record carries the registers and a copy of the rest of the stack. Include it once in an object.
 */
#pragma once

#include "bpf/records/stack_record.h"
#include "bpf/stack/appendix.h"
#include "bpf/stack/copy.h"
#include "bpf/stack/goroutine.h"
#include "bpf/stack/labels.h"
#include "bpf/stack/lookup.h"
#include "bpf/stack/registers.h"
#include "bpf/stack/step.h"

#include <linux/errno.h>

struct stack_slot {
    __u64 busy;
    __u64 record_bytes;
    struct raw_stack raw;
    __u64 kernel[STACK_MAX_KERNEL_FRAMES];
    struct walk walk;
};

/* Scratch space for taking a stack. Slot 0 is for blocked stacks, and each CPU has
 * STACK_SLOTS_PER_CPU. They are too big for a per-CPU map. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct stack_slot);
} stack_slots SEC(".maps");

struct stack_loop {
    struct walk *walk;
};

WALK_FUNCTION int stack_step(struct walk *walk)
{
    if (!walk)
        return WALK_INCOMPLETE;

    const struct walk_code *code = walk_find_code(walk, walk_lookup_pc(walk));

    return code ? walk_step(walk, code) : WALK_MISS;
}

/* The result is kept in the map, where the verifier does not follow its value round the loop. */
static long stack_step_once(__u32 index, struct stack_loop *loop)
{
    int result = stack_step(loop->walk);

    (void)index;
    loop->walk->lookup.result = result;
    return result != WALK_CONTINUE;
}

static long stack_walk_interpreter(__u32 index, struct stack_loop *loop)
{
    (void)index;
    return !walk_interpreters(loop->walk);
}

/* Walks the current task's user stack as far as the maps allow. */
WALK_FUNCTION int stack_walk(struct stack_slot *slot)
{
    if (!slot)
        return WALK_INCOMPLETE;

    struct walk *walk = &slot->walk;
    struct range_key key = {walk->lookup.process, 0};
    const struct range_part *first = bpf_map_lookup_elem(&walk_ranges, &key);

    if (!first)
        return WALK_MISS;

    struct stack_loop loop = {walk};

    walk->lookup.generation = first->generation;
    walk->interpreters = first->interpreters;
    if (walk->interpreters) {
        __builtin_memset(walk->state, 0, sizeof(walk->state));
        bpf_loop(WALK_MAX_STEPS, stack_walk_interpreter, &loop, 0);
        slot->raw.interpreter_frame_count = walk->word_count;
    }
    __builtin_memset(walk->state, 0, sizeof(walk->state));
    bpf_loop(WALK_MAX_STEPS, stack_step_once, &loop, 0);
    return walk->lookup.result == WALK_CONTINUE ? WALK_TRUNCATED : walk->lookup.result;
}

/* Copies the stack into the record page by page, reusing `walk.words` as a buffer now that it has
 * been sent. A page that is absent, as in a large buffer that was never touched, reads as zeros.
 * `task` is NULL for the current one. */
WALK_INLINE void stack_write_copy(struct stack_slot *slot, struct bpf_dynptr *record, void *task)
{
    void *page = slot->walk.words;

    for (int i = 0; i < COPY_MAX_BYTES / STACK_PAGE_BYTES + 2; i++) {
        /* From the map each time, so that the verifier finds all iterations alike. */
        __u64 address = *(volatile __u64 *)&slot->raw.copy_start;
        __u64 left = *(volatile __u32 *)&slot->raw.copy_bytes;
        __u64 far_bytes = *(volatile __u64 *)&slot->walk.registers.far_bytes;
        __u64 piece_left = left > far_bytes ? left - far_bytes : left;
        __u64 size = STACK_PAGE_BYTES - (address & (STACK_PAGE_BYTES - 1));

        if (size > piece_left)
            size = piece_left;
        barrier_var(size);
        if (size == 0 || size > STACK_PAGE_BYTES)
            return;
        if (task)
            bpf_copy_from_user_task(page, size, (const void *)address, task, 0);
        else
            bpf_probe_read_user(page, size, (const void *)address);
        bpf_dynptr_write(record, slot->record_bytes - left, page, size, 0);
        slot->raw.copy_start = size == piece_left ? slot->walk.registers.far_start : address + size;
        slot->raw.copy_bytes = left - size;
    }
}

/* Shortens the copy when the ring is nearly full. The stack may then be incomplete, but the sample
 * is not lost. */
WALK_INLINE void stack_fit_copy(struct stack_slot *slot, void *ring)
{
    __u64 capacity = bpf_ringbuf_query(ring, BPF_RB_RING_SIZE);
    __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    __u32 limit = used > capacity / 8 * 7 ? 0 : COPY_CROWDED_BYTES;

    if (used + slot->raw.copy_bytes > capacity / 4 * 3 && slot->raw.copy_bytes > limit)
        copy_shorten(&slot->walk.registers, &slot->raw, limit);
}

WALK_INLINE long stack_write(struct stack_slot *slot, void *task, void *ring, const void *header,
                             __u32 header_bytes, __u64 ring_flags)
{
    struct raw_stack *raw = &slot->raw;
    struct walk *walk = &slot->walk;
    struct bpf_dynptr record;

    raw->word_count = walk->word_count;
    raw->generation = walk->lookup.generation;
    if (raw->result == WALK_MISS) {
        if (task)
            go_find_goroutine(walk, task);
        else
            walk_find_goroutine(walk);
        copy_plan(&walk->registers, raw);
        stack_fit_copy(slot, ring);
    }

    __u64 kernel_bytes = 8ULL * *(volatile __u16 *)&raw->kernel_count;
    __u64 word_bytes = 8ULL * *(volatile __u16 *)&raw->word_count;
    __u64 register_bytes = raw->result == WALK_MISS ? sizeof(walk->registers) : 0;
    __u32 at = header_bytes + sizeof(*raw);

    barrier_var(kernel_bytes);
    barrier_var(word_bytes);
    if (kernel_bytes > sizeof(slot->kernel) || word_bytes > sizeof(walk->words))
        return -EINVAL;
    slot->record_bytes = at + kernel_bytes + word_bytes + register_bytes + raw->copy_bytes;
    if (bpf_ringbuf_reserve_dynptr(ring, slot->record_bytes, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        return -ENOSPC;
    }
    bpf_dynptr_write(&record, 0, (void *)header, header_bytes, 0);
    bpf_dynptr_write(&record, header_bytes, raw, sizeof(*raw), 0);
    bpf_dynptr_write(&record, at, slot->kernel, kernel_bytes, 0);
    bpf_dynptr_write(&record, at + kernel_bytes, walk->words, word_bytes, 0);
    if (register_bytes) {
        bpf_dynptr_write(&record, at + kernel_bytes + word_bytes, &walk->registers,
                         sizeof(walk->registers), 0);
        stack_write_copy(slot, &record, task);
    }
    bpf_ringbuf_submit_dynptr(&record, ring_flags);
    return 0;
}

/* Returns whether there is a user stack to walk. */
WALK_INLINE bool stack_begin(struct stack_slot *slot, void *task, long kernel_bytes, bool with_user)
{
    enum stack_user_state state = stack_begin_walk(&slot->walk, task);

    slot->raw = (struct raw_stack){
        .kernel_count = kernel_bytes > 0 ? kernel_bytes >> 3 : 0,
        .flags = kernel_bytes < 0 ? RAW_STACK_KERNEL_LOST : 0,
        .result = WALK_COMPLETE,
    };
    if (state == STACK_USER_NONE || !with_user) {
        slot->raw.flags |= RAW_STACK_NO_USER;
        return false;
    }
    if (state == STACK_USER_LEAF_ONLY) {
        walk_emit_native(&slot->walk, slot->walk.registers.pc);
        slot->raw.result = WALK_INCOMPLETE;
        return false;
    }
    return true;
}

/* Each CPU has several slots, because a clock tick can interrupt another program, and a uprobe's
 * program can be preempted. */
WALK_INLINE struct stack_slot *stack_claim_slot(void)
{
    __u32 index = 1 + bpf_get_smp_processor_id() * STACK_SLOTS_PER_CPU;

    for (int i = 0; i < STACK_SLOTS_PER_CPU; i++, index++) {
        struct stack_slot *slot = bpf_map_lookup_elem(&stack_slots, &index);

        if (slot && __sync_val_compare_and_swap(&slot->busy, 0, 1) == 0)
            return slot;
    }
    return NULL;
}

/* What decides how soon the collector should see a stack. */
struct stack_traits {
    __u64 runtime_hash;
    bool has_missed;
    bool wants_labels; /* set by the caller */
};

/* Sends the current task's stacks, from any program that does not sleep. `header_bytes` is a
 * constant multiple of 8. With a `process->pid` of 0 only the kernel's is sent. Returns 0, -EBUSY
 * if no slot is free, or -ENOSPC if the ring is full. */
WALK_INLINE long stack_output(void *ctx, void *ring, const struct process_key *process,
                              const void *header, __u32 header_bytes, __u64 ring_flags,
                              struct stack_traits *traits)
{
    struct stack_slot *slot = stack_claim_slot();

    if (!slot)
        return -EBUSY;

    long kernel_bytes = bpf_get_stack(ctx, slot->kernel, sizeof(slot->kernel), 0);

    slot->walk.lookup.process = *process;
    slot->walk.runtime_hash = 0;
    if (stack_begin(slot, bpf_get_current_task_btf(), kernel_bytes, process->pid != 0)) {
        slot->raw.result = stack_walk(slot);
        appendix_add(&slot->walk, &slot->raw);
        if (traits->wants_labels)
            labels_add_own(&slot->walk, &slot->raw);
    }

    long result = stack_write(slot, NULL, ring, header, header_bytes, ring_flags);

    *traits = (struct stack_traits){slot->walk.runtime_hash, slot->raw.result == WALK_MISS};
    barrier();
    slot->busy = 0;
    return result;
}

/* The same for a blocked task, from a sleepable program that runs in one thread at a time. The walk
 * is left to the host: a global function cannot read in one way when it may sleep and in another
 * when it may not. */
WALK_INLINE long stack_output_task(void *task, void *ring, const void *header, __u32 header_bytes,
                                   __u64 ring_flags)
{
    __u32 index = 0;
    struct stack_slot *slot = bpf_map_lookup_elem(&stack_slots, &index);

    if (!slot || !task)
        return -EBUSY;

    long kernel_bytes = bpf_get_task_stack(task, slot->kernel, sizeof(slot->kernel), 0);

    slot->walk.lookup.process = ((const struct record_header *)header)->thread.process;
    if (stack_begin(slot, task, kernel_bytes, true)) {
        slot->raw.result = WALK_MISS;
        labels_add(&slot->walk, task, &slot->raw);
    }
    slot->raw.flags |= RAW_STACK_BLOCKED;
    return stack_write(slot, task, ring, header, header_bytes, ring_flags);
}
