/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Calls each runtime's JIT step or interpreter walk. These are switches because BPF has no function
 * pointers. Each function is `WALK_FUNCTION int NAME(struct walk *walk)` and returns an enum
 * walk_result. */
#pragma once

#include "bpf/runtime/cpython/walker.h"
#include "bpf/runtime/hotspot/walker.h"
#include "bpf/runtime/v8/walker.h"
#include "bpf/walk/walk.h"

WALK_INLINE int walk_jit_step(struct walk *walk, const struct walk_code *code)
{
    switch (code->runtime) {
    case WALK_RUNTIME_HOTSPOT:
        return hotspot_step(walk);
    case WALK_RUNTIME_V8:
        if (code->rule.kind != UNWIND_NONE && !(code->rule.flags & UNWIND_INFERRED))
            return WALK_NATIVE;
        return v8_step(walk, code->in_file);
    default:
        return WALK_NATIVE;
    }
}

WALK_INLINE int walk_interpreter(struct walk *walk, enum walk_runtime runtime)
{
    switch (runtime) {
    case WALK_RUNTIME_CPYTHON:
        return cpython_walk(walk);
    default:
        return WALK_COMPLETE;
    }
}
