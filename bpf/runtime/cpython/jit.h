/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Leaves the code that CPython's own JIT generates, from 3.13. Its pieces jump to one another, so
 * there is one frame, of unknown size, above the shim through which the eval loop entered. The step
 * emits nothing, since the interpreter walk has the functions. Other generated code is left to the
 * native step. */
#pragma once

#include "bpf/runtime/cpython/layout.h"

#ifndef WALK_ARM64
enum {
    CPYTHON_JIT_FRAME_WORDS = 48,
    CPYTHON_LOOP_MAX_FRAME_BYTES = 1 << 16,
    /* From a shim's return address down to its callee's. */
    CPYTHON_SHIM_BYTES = 48,
    CPYTHON_SHIM_WITH_FP_BYTES = 64,
};

WALK_INLINE bool cpython_is_in(const struct cpython_range *range, __u64 address)
{
    return address - range->start < range->end - range->start;
}

/* Up to 3.14 the shim is generated too, and calls the code that lies just behind it. */
WALK_INLINE bool cpython_returns_to_shim(struct walk *walk, __u64 slot)
{
    __u64 pc;

    return slot >= walk->registers.r[WALK_SP] && walk_read_stack(walk, slot, &pc) &&
           (cpython_word(walk, pc - 5) & 0xffffff00ff) == 0xe8;
}

/* Steps through `slot` if it holds the way back from the JIT's code. */
WALK_FUNCTION int cpython_leave_jit_at(struct walk *walk, __u64 slot)
{
    const struct cpython_layout *layout = walk ? cpython_layout_of(walk, 0) : NULL;
    __u64 pc;

    if (!layout || !walk_read_stack(walk, slot, &pc))
        return WALK_NATIVE;

    __u64 fp = walk->registers.r[WALK_FP];

    /* From 3.15 it is a compiled function, whose frame pointer the JIT's code leaves alone. */
    if (cpython_is_in(&layout->jit_entry, pc) && fp - slot <= CPYTHON_SHIM_WITH_FP_BYTES)
        return walk_return(walk, pc, slot + 8, fp);
    if (!cpython_is_in(&layout->loop[0], pc) && !cpython_is_in(&layout->loop[1], pc))
        return WALK_NATIVE;

    __u64 fp_slot = slot - 8;

    if (!cpython_returns_to_shim(walk, slot - CPYTHON_SHIM_WITH_FP_BYTES)) {
        if (!cpython_returns_to_shim(walk, slot - CPYTHON_SHIM_BYTES))
            return WALK_NATIVE;
        /* The shim of 3.14 does not save the frame pointer. Code that uses it pushes it first. */
        fp_slot = slot - CPYTHON_SHIM_BYTES - 8;
        if (fp - slot < CPYTHON_LOOP_MAX_FRAME_BYTES || fp_slot < walk->registers.r[WALK_SP])
            return walk_return(walk, pc, slot + 8, fp);
    }
    return walk_read_stack(walk, fp_slot, &fp) ? walk_return(walk, pc, slot + 8, fp)
                                               : WALK_INCOMPLETE;
}

WALK_INLINE int cpython_leave_jit(struct walk *walk)
{
    int result = WALK_NATIVE;

    for (int i = 0; i < CPYTHON_JIT_FRAME_WORDS && result == WALK_NATIVE; i++)
        result = cpython_leave_jit_at(walk, walk->registers.r[WALK_SP] + 8ULL * i);
    return result;
}
#endif
