/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Calls each runtime's JIT step or interpreter walk. These are switches because BPF has no function
 * pointers. Each case only calls a function of its runtime, which returns an enum walk_result. */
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
        return v8_step_in(walk, code);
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
