/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The JIT step of Erlang's VM, on x86-64. An Erlang process's stack has no frame pointers, but its
 * only words that point into code are return addresses, so it is searched to its end. The stack
 * pointer is in that stack while Erlang runs, and in the scheduler's own while C does. */
#pragma once

#include "bpf/walk/peek.h"

enum {
    BEAM_MAX_BLOCKS = 16, /* each that the JIT maps is larger than the last */
    BEAM_WORDS_PER_STEP = 4,
    BEAM_MAX_LEAVE_BYTES = 400,
    BEAM_MAX_FRAME_WORDS = 2048,
    BEAM_C_FRAME_BYTES = 1024,
    BEAM_COOKIE_WORDS = 24,
};

struct beam_layout {
    struct beam_block {
        __u64 start;
        __u64 size_bytes;
    } blocks[BEAM_MAX_BLOCKS]; /* of code */
    __u64 normal_exit;         /* the last return address of every stack */
    __u64 code_index;          /* the address of a number that changes when a module is loaded */
    __u32 scheduler_slot;      /* from the thread pointer */
    __u32 scheduler_process;
    __u64 lacks_blocks; /* there were too many, so any stack may lack callers */
};

enum beam_phase {
    BEAM_BEGIN,
    BEAM_FIND_STACK,
    BEAM_SEARCH,
};

struct beam_progress {
    __u64 phase; /* enum beam_phase */
    __u64 code_index;
    __u64 process;
    __u64 code_bytes; /* that have been tried */
    __u64 top;
    __u64 words; /* that have been tried */
    __u64 words_at_frame;
};

/* A purged module's memory goes to the next, and nothing counts the loads. So a frame is known by
 * the code up to its address, which in a short function takes in its module and its name. */
WALK_INLINE __u64 beam_cookie_start(__u64 address)
{
    return address + 1 - 8ULL * BEAM_COOKIE_WORDS;
}

WALK_INLINE __u32 beam_cookie(const __u64 *code)
{
    __u64 sum = 0;

    for (int i = 0; i < BEAM_COOKIE_WORDS; i++)
        sum = sum * 0x1b873593 + code[i];
    return walk_mix(0, sum ^ sum >> 32);
}

/* `object` is an address in the function. `detail` is 0 for the
 * innermost frame, and for another the number of its word in the stack, from 1. */
WALK_FUNCTION int beam_emit(struct walk *walk, __u64 address, __u64 place)
{
    if (!walk)
        return false;
    walk_fetch(walk, beam_cookie_start(address), walk->buffer, 8 * BEAM_COOKIE_WORDS);
    return walk_emit(walk, (struct walk_frame){
                               .runtime = WALK_RUNTIME_BEAM,
                               .type = ((struct beam_progress *)walk->state)->code_index,
                               .cookie = beam_cookie(walk->buffer),
                               .object = address,
                               .detail = place,
                           });
}

WALK_INLINE int beam_begin(struct walk *walk, const struct beam_layout *layout)
{
    struct beam_progress *at = (struct beam_progress *)walk->state;
    __u64 scheduler = walk_peek(walk, walk->registers.thread_pointer + layout->scheduler_slot);

    if (!scheduler)
        return WALK_NATIVE;
    at->top = walk->registers.r[WALK_SP];
    at->code_index = (__u16)walk_peek(walk, layout->code_index);
    at->phase = BEAM_SEARCH;
    /* A scheduler's first field points at the place on its stack from which it calls C. */
    if (walk_peek(walk, scheduler) - at->top < BEAM_C_FRAME_BYTES) {
        at->process = walk_peek(walk, scheduler + layout->scheduler_process);
        at->phase = BEAM_FIND_STACK;
        if (!at->process)
            return WALK_COMPLETE;
#ifndef __bpf__
        return WALK_INCOMPLETE; /* the process's stack is not in the copy, and has moved on */
#endif
    }
    return beam_emit(walk, walk_lookup_pc(walk), 0) ? WALK_CONTINUE : WALK_TRUNCATED;
}

/* While C runs, the process's stack pointer is in rbp or in the process. The instruction that will
 * restore it says which: `mov rsp, rbp` or `mov rsp, [r13 + offset]`. */
WALK_INLINE int beam_find_stack(struct walk *walk)
{
    struct beam_progress *at = (struct beam_progress *)walk->state;
    __u64 code = walk_peek(walk, walk->registers.pc + at->code_bytes++);

    if ((code & 0xffffff) == 0xec8948)
        at->top = walk->registers.r[WALK_FP];
    else if ((code & 0xffffff) == 0x658b49)
        at->top = walk_peek(walk, at->process + (__u8)(code >> 24));
    else
        return at->code_bytes < BEAM_MAX_LEAVE_BYTES ? WALK_CONTINUE : WALK_INCOMPLETE;
    at->phase = BEAM_SEARCH;
    return WALK_CONTINUE;
}

WALK_INLINE bool beam_is_code(const struct beam_layout *layout, __u64 word)
{
    for (int i = 0; i < BEAM_MAX_BLOCKS; i++) {
        if (word - layout->blocks[i].start < layout->blocks[i].size_bytes)
            return true;
    }
    return false;
}

WALK_INLINE int beam_search(struct walk *walk, const struct beam_layout *layout)
{
    struct beam_progress *at = (struct beam_progress *)walk->state;
    __u64 *word = walk->buffer;

    for (int i = 0; i < BEAM_WORDS_PER_STEP; i++) {
        if (!walk_read_stack(walk, at->top + 8 * at->words++, word))
            return WALK_INCOMPLETE;
        if (*word == layout->normal_exit)
            return layout->lacks_blocks ? WALK_INCOMPLETE : WALK_COMPLETE;
        if (beam_is_code(layout, *word)) {
            at->words_at_frame = at->words;
            return beam_emit(walk, *word - 1, at->words) ? WALK_CONTINUE : WALK_TRUNCATED;
        }
    }
    return at->words - at->words_at_frame < BEAM_MAX_FRAME_WORDS ? WALK_CONTINUE : WALK_INCOMPLETE;
}

/* It never moves the registers, so it is called until the stack has ended. */
WALK_FUNCTION int beam_step(struct walk *walk)
{
    const struct beam_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_BEAM) : NULL;

    if (!layout)
        return WALK_NATIVE;
    switch (((struct beam_progress *)walk->state)->phase) {
    case BEAM_BEGIN:
        return beam_begin(walk, layout);
    case BEAM_FIND_STACK:
        return beam_find_stack(walk);
    default:
        return beam_search(walk, layout);
    }
}
