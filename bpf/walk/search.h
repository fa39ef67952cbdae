/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Leaves generated x86-64 code that has neither rows nor a frame pointer, but is always entered
 * through a pointer from one known file. The stack is searched for that call's return address. */
#pragma once

#include "bpf/walk/peek.h"

struct walk_caller {
    __u64 start; /* of the calling code */
    __u64 size_bytes;
    __u32 max_frame_words;
    __u32 may_have_frame_pointer;
};

/* `tail` is the eight bytes before a return address. The calls are `ff /2`, through a register or
 * through memory at a register and a short displacement. */
WALK_INLINE bool walk_is_indirect_call(__u64 tail)
{
    return (tail >> 48 & 0xf8ff) == 0xd0ff || (tail >> 40 & 0xf8ff) == 0x50ff ||
           (tail >> 32 & 0xffffff) == 0x2454ff;
}

/* A JIT step that tries one word each time, and counts them in `walk->state[0]`. */
WALK_INLINE int walk_search_for_caller(struct walk *walk, const struct walk_caller *caller)
{
    __u64 tried = walk->state[0];
    __u64 slot = walk->registers.r[WALK_SP] + 8 * tried;
    __u64 *pc = walk->buffer;

    walk->state[0] = 0;
    if (tried >= caller->max_frame_words || !walk_read_stack(walk, slot, pc))
        return WALK_NATIVE;
    if (*pc - caller->start >= caller->size_bytes ||
        !walk_is_indirect_call(walk_peek(walk, *pc - 8))) {
        walk->state[0] = tried + 1;
        return WALK_CONTINUE;
    }
    if (caller->may_have_frame_pointer && walk->registers.r[WALK_FP] == slot - 8)
        return walk_return_by_frame_pointer(walk);
    return walk_return(walk, *pc, slot + 8, walk->registers.r[WALK_FP]);
}
