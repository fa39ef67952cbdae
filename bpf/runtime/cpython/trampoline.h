/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's JIT step. Under `-X perf`, each function is called through its own copy of a few
 * instructions, which have no unwind rows. The step recognises them by their bytes and emits
 * nothing, since the interpreter walk has the same functions. */
#pragma once

#include "bpf/runtime/cpython/jit.h"

#ifdef WALK_ARM64
WALK_FUNCTION int cpython_step(struct walk *walk)
{
    const __u64 call_then_leave = 0xa8c17bfdd63f0060; /* blr x3; ldp x29, x30, [sp], #16 */

    if (!walk || !walk_runtime_is_on(WALK_RUNTIME_CPYTHON) ||
        cpython_word(walk, walk->registers.pc - 4) != call_then_leave)
        return WALK_NATIVE;
    return walk_return_by_frame_pointer(walk);
}
#else
/* A trampoline pushes one word, calls, pops the word and returns. From 3.13 it is the frame
 * pointer. An endbr64 may come first. */
#define CPYTHON_CALL_ADD_RETURN 0xc308c48348d1ffULL /* call *%rcx; add $8, %rsp; ret */
#define CPYTHON_CALL_POP_RETURN 0xc35dd1ffU         /* call *%rcx; pop %rbp; ret */

WALK_FUNCTION int cpython_step(struct walk *walk)
{
    /* Where the PC can be, counted from the call. The word is on the stack at the first three. */
    static const __s8 places[] = {2, 0, -3, -4, -8, 3, 6};

    if (!walk || !walk_runtime_is_on(WALK_RUNTIME_CPYTHON))
        return WALK_NATIVE;

    __u64 sp = walk->registers.r[WALK_SP];
    __u64 fp = walk->registers.r[WALK_FP];
    __u64 pc;

    for (unsigned i = 0; i < sizeof(places); i++) {
        __u64 code = cpython_word(walk, walk->registers.pc - places[i]);
        bool saves_fp = (__u32)code == CPYTHON_CALL_POP_RETURN;

        if (!saves_fp && code << 8 != CPYTHON_CALL_ADD_RETURN << 8) {
            if (!walk->registers.interrupted)
                break;
            continue;
        }
        if (i < 3 && saves_fp && !walk_read_stack(walk, sp, &fp))
            return WALK_INCOMPLETE;
        sp += i < 3 ? 8 : 0;
        return walk_read_stack(walk, sp, &pc) ? walk_return(walk, pc, sp + 8, fp) : WALK_INCOMPLETE;
    }
    return cpython_leave_jit(walk);
}
#endif
