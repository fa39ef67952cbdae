/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One step of a walk, native or not: the function that BPF and the host both call in a loop. */
#pragma once

#include "bpf/runtime/runtimes.h"
#include "bpf/walk/native.h"

/* Steps that emit nothing count too. */
enum {
    WALK_MAX_STEPS = 2 * WALK_MAX_FRAMES
};

/* `code` describes walk_lookup_pc(). Returns an enum walk_result other than WALK_NATIVE. */
WALK_INLINE int walk_step(struct walk *walk, const struct walk_code *code)
{
    if (code->runtime) {
        int result = walk_jit_step(walk, code);

        if (result != WALK_NATIVE) {
            walk->registers.guessed |= !(WALK_CERTAIN_RUNTIMES >> code->runtime & 1);
            return result;
        }
    }
    if ((code->rule.flags & UNWIND_NO_CALL) && !walk->registers.interrupted)
        return walk_end_without_caller(walk, walk->registers.r[WALK_SP]);

    /* A signal handler returns to the first byte of its trampoline, which nothing called. */
    bool exact = code->rule.kind == UNWIND_SIGNAL;

    if (!walk_emit_native(walk, exact ? walk->registers.pc : walk_lookup_pc(walk)))
        return WALK_TRUNCATED;
    return walk_native_step(walk, &code->rule);
}
