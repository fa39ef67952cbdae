/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decides which memory a copy of a stack holds: a near piece from the stack pointer up, and for
 * some stacks a far piece. */
#pragma once

#include "bpf/records/stack_record.h"
#include "bpf/walk/go.h"

enum {
    COPY_MAX_BYTES = 128 * 1024,
    COPY_BLIND_BYTES = 32 * 1024, /* when the stack's top is not known */
    COPY_FAR_BYTES = 64 * 1024,   /* thread-local variables may take tens of KiB of it */
    COPY_PAGE_BYTES = 4096,
    COPY_CROWDED_BYTES = 8 * 1024, /* when the ring is nearly full */
    STACK_MAX_BYTES = 256 << 20,
    RED_ZONE_BYTES = 128, /* a leaf may keep things under the stack pointer */
    /* Go's idea of where its system stack ends leaves out the C that started the thread. */
    GO_THREAD_START_BYTES = 4096,
};

WALK_INLINE __u64 copy_least(__u64 left, __u64 right)
{
    return left < right ? left : right;
}

/* The far piece starts at a page, so that both together touch at most two more than they fill. */
WALK_INLINE __u64 copy_page_of(__u64 address)
{
    return address & ~(COPY_PAGE_BYTES - 1ULL);
}

/* The main thread's stack ends where the program began. Another thread's ends at its thread
 * pointer, since glibc and musl put the control block at the top. Returns 0 if neither is near. */
WALK_INLINE __u64 copy_bytes_to_top(const struct walk_registers *registers, __u64 start)
{
    if (walk_is_on_goroutine(&registers->goroutine, registers->r[WALK_SP]))
        return registers->goroutine.high - start;
    if (registers->stack_start - start < STACK_MAX_BYTES)
        return registers->stack_start - start + 8;
    if (registers->thread_pointer - start < STACK_MAX_BYTES)
        return registers->thread_pointer - start;
    return 0;
}

/* A Go thread's frames are on two stacks. The far piece is the one that it is not on now. */
WALK_INLINE void copy_other_go_stack(struct walk_registers *registers)
{
    const struct walk_goroutine *goroutine = &registers->goroutine;
    __u64 start = goroutine->sp;
    __u64 end = goroutine->high;

    if (walk_is_on_goroutine(goroutine, registers->r[WALK_SP])) {
        start = goroutine->system_sp;
        end = goroutine->system_high + GO_THREAD_START_BYTES;
    } else if (!walk_is_on_goroutine(goroutine, start)) {
        start = end - copy_least(end - goroutine->low, COPY_FAR_BYTES);
    }
    registers->far_start = copy_page_of(start);
    registers->far_bytes = copy_least(end - registers->far_start, COPY_FAR_BYTES) & ~7ULL;
}

WALK_FUNCTION int copy_plan(struct walk_registers *registers, struct raw_stack *raw)
{
    if (!registers || !raw)
        return 0;

    __u64 start = (registers->r[WALK_SP] & ~7ULL) - RED_ZONE_BYTES;
    __u64 size = (copy_bytes_to_top(registers, start) & ~7ULL) ?: COPY_BLIND_BYTES;

    registers->far_bytes = 0;
    if (registers->goroutine.state == GOROUTINE_FOUND) {
        copy_other_go_stack(registers);
    } else if (size > COPY_MAX_BYTES) {
        /* Most of so deep a stack is often one large frame, whose callers are at the top. */
        registers->far_start = copy_page_of(start + size) - COPY_FAR_BYTES + COPY_PAGE_BYTES;
        registers->far_bytes = start + size - registers->far_start;
    }
    raw->copy_start = start;
    raw->copy_bytes = copy_least(size + registers->far_bytes, COPY_MAX_BYTES);
    return 0;
}

/* The far piece keeps at most half of the room. */
WALK_INLINE void copy_shorten(struct walk_registers *registers, struct raw_stack *raw, __u32 limit)
{
    __u64 near_bytes = raw->copy_bytes - registers->far_bytes;

    registers->far_bytes = copy_least(registers->far_bytes, limit / 2);
    raw->copy_bytes = copy_least(near_bytes + registers->far_bytes, limit);
}
