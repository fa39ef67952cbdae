/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Go runs C, and much of its own runtime, on the thread's system stack. This steps between that
 * stack and the goroutine for which the work is done. */
#pragma once

#include "bpf/walk/walk.h"

WALK_INLINE bool walk_is_on_goroutine(const struct walk_goroutine *goroutine, __u64 address)
{
    return address >= goroutine->low && address < goroutine->high;
}

/* For the three kinds of Go rule. WALK_NATIVE means that the rule's CFA now holds. */
WALK_INLINE int walk_go_step(struct walk *walk, const struct unwind_rule *rule)
{
    struct walk_registers *registers = &walk->registers;
    struct walk_goroutine *goroutine = &registers->goroutine;

    walk_find_goroutine(walk);

    bool is_on_goroutine = walk_is_on_goroutine(goroutine, registers->r[WALK_SP]);
    bool can_resume = walk_is_on_goroutine(goroutine, goroutine->sp);

    if (rule->kind == UNWIND_GO_CALLBACK) {
        /* Its frame lies just under the place where the goroutine called C. */
        if (is_on_goroutine) {
            goroutine->sp = registers->r[WALK_SP] + rule->cfa_offset;
            goroutine->is_in_callback = true;
        }
        return walk_return_by_frame_pointer(walk);
    }
    if (is_on_goroutine)
        return WALK_NATIVE;
    if (rule->kind == UNWIND_GO_GROW) {
        if (can_resume)
            return walk_return(walk, goroutine->pc, goroutine->sp, registers->r[WALK_FP]);
        /* The goroutine has been preempted, and what runs now is the scheduler. */
        return goroutine->state == GOROUTINE_NONE ? WALK_COMPLETE : WALK_INCOMPLETE;
    }
    /* The frame pointer tells whether it has switched, or was called on the system stack. */
    if (can_resume &&
        (goroutine->is_in_callback || walk_is_on_goroutine(goroutine, registers->r[WALK_FP]))) {
        registers->r[WALK_SP] = goroutine->sp;
        return WALK_NATIVE;
    }
    /* Before Go 1.21 it has no frame record, and the frame pointer would skip its caller. */
    return rule->fp_offset ? walk_return_by_frame_pointer(walk) : WALK_INCOMPLETE;
}
