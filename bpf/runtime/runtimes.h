/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Calls each runtime's JIT step or interpreter walk. These are switches because BPF has no function
 * pointers. Each case only calls a function of its runtime, which returns an enum walk_result. */
#pragma once

#include "bpf/runtime/beam/walker.h"
#include "bpf/runtime/coreclr/walker.h"
#include "bpf/runtime/cpython/trampoline.h"
#include "bpf/runtime/cpython/walker.h"
#include "bpf/runtime/hotspot/walker.h"
#include "bpf/runtime/perl/walker.h"
#include "bpf/runtime/php/walker.h"
#include "bpf/runtime/ruby/walker.h"
#include "bpf/runtime/v8/walker.h"
#include "bpf/walk/walk.h"

/* Those whose interpreter walk can run without runtime data, by a guess that it checks. */
enum {
    WALK_GUESSED_RUNTIMES = 1 << WALK_RUNTIME_CPYTHON
};

/* Those whose JIT step checks the caller that it finds, so that a fiber's root is still believed.
 */
enum {
    WALK_CERTAIN_RUNTIMES = 1 << WALK_RUNTIME_PHP | 1 << WALK_RUNTIME_RUBY
};

WALK_INLINE int walk_jit_step(struct walk *walk, const struct walk_code *code)
{
    switch (code->runtime) {
    case WALK_RUNTIME_HOTSPOT:
        return walk_runtime_is_on(WALK_RUNTIME_HOTSPOT) ? hotspot_step(walk) : WALK_NATIVE;
    case WALK_RUNTIME_V8:
        return walk_runtime_is_on(WALK_RUNTIME_V8) ? v8_step_in(walk, code) : WALK_NATIVE;
    case WALK_RUNTIME_CPYTHON:
        return cpython_step(walk);
    case WALK_RUNTIME_PHP:
        return php_step(walk);
    case WALK_RUNTIME_RUBY:
        return ruby_step(walk);
    case WALK_RUNTIME_BEAM:
        return beam_step(walk);
    case WALK_RUNTIME_CORECLR:
        return coreclr_step(walk);
    default:
        return WALK_NATIVE;
    }
}

WALK_INLINE bool walk_is_next(const struct walk *walk, enum walk_runtime runtime)
{
    return walk_runtime_is_on(runtime) &&
           (walk->interpreters & -walk->interpreters) == 1U << runtime;
}

/* One step of the first of `walk->interpreters`. Returns whether any is left. */
WALK_INLINE bool walk_interpreters(struct walk *walk)
{
    int result = WALK_COMPLETE;

    if (walk_is_next(walk, WALK_RUNTIME_CPYTHON))
        result = cpython_walk(walk);
    else if (walk_is_next(walk, WALK_RUNTIME_PHP))
        result = php_walk(walk);
    else if (walk_is_next(walk, WALK_RUNTIME_RUBY))
        result = ruby_walk(walk);
    else if (walk_is_next(walk, WALK_RUNTIME_PERL))
        result = perl_walk(walk);
    if (result == WALK_CONTINUE)
        return true;
    walk->interpreters &= walk->interpreters - 1;
    __builtin_memset(walk->state, 0, sizeof(walk->state));
    return walk->interpreters != 0;
}
