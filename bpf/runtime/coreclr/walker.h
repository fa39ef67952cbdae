/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* .NET's JIT step, on x86-64. Managed code leaves rbp to frame records, so their chain always
 * holds. But a small method makes no record, and its caller would be skipped. So the first words of
 * each frame that look like return addresses are emitted too, as candidates. The host reads the
 * method's prologue, and keeps the one that is in the right place. */
#pragma once

#include "bpf/walk/search.h"

/* A frame's `object` is an address in its method, and `cookie` the code up to there. `detail` is
 * its stack pointer, in words from that of the last frame that is no candidate. */
enum coreclr_frame_type {
    CORECLR_FRAME_CALLER,
    CORECLR_FRAME_INTERRUPTED,
    CORECLR_FRAME_CANDIDATE,
};

enum {
    CORECLR_SMALL_FRAME_WORDS = 16,
    CORECLR_WORDS_PER_STEP = 4,
    CORECLR_MAX_FRAME_BYTES = 1 << 20,
};

struct coreclr_progress {
    __u64 words; /* that have been tried */
    __u64 limit; /* 0 between frames */
};

/* `tail` is the eight bytes before an address. */
WALK_INLINE bool coreclr_is_call(__u64 tail)
{
    return (tail >> 24 & 0xff) == 0xe8 || (tail >> 16 & 0xffff) == 0x15ff ||
           (tail >> 16 & 0xf8ff) == 0x90ff || (tail >> 48 & 0xf8ff) == 0x10ff ||
           (tail >> 40 & 0xffff) == 0x14ff || walk_is_indirect_call(tail);
}

/* Returns an enum walk_result, or WALK_NATIVE for a candidate that no call left. */
WALK_FUNCTION int coreclr_emit(struct walk *walk, __u64 address, __u64 type)
{
    if (!walk)
        return WALK_INCOMPLETE;

    __u64 tail = walk_peek(walk, address - 7);
    struct walk_frame out = {
        .runtime = WALK_RUNTIME_CORECLR,
        .type = type,
        .cookie = walk_mix(0, tail),
        .object = address,
        .detail = ((struct coreclr_progress *)walk->state)->words,
    };

    if (type == CORECLR_FRAME_CANDIDATE && !coreclr_is_call(tail))
        return WALK_NATIVE;
    return walk_emit(walk, out) ? WALK_CONTINUE : WALK_TRUNCATED;
}

WALK_FUNCTION int coreclr_step(struct walk *walk)
{
    if (!walk || !walk_runtime_is_on(WALK_RUNTIME_CORECLR))
        return WALK_NATIVE;

    struct coreclr_progress *at = (struct coreclr_progress *)walk->state;
    const struct walk_registers *registers = &walk->registers;
    __u64 *word = walk->buffer;

    if (!at->limit) {
        *at = (struct coreclr_progress){0, CORECLR_SMALL_FRAME_WORDS};
        return coreclr_emit(walk, walk_lookup_pc(walk), registers->interrupted);
    }
    for (int i = 0; i < CORECLR_WORDS_PER_STEP; i++) {
        __u64 slot = registers->r[WALK_SP] + 8 * at->words;

        if (at->words >= at->limit || slot >= registers->r[WALK_FP] ||
            !walk_read_stack(walk, slot, word)) {
            at->limit = 0;
            return registers->r[WALK_FP] - registers->r[WALK_SP] < CORECLR_MAX_FRAME_BYTES
                       ? walk_return_by_frame_pointer(walk)
                       : WALK_INCOMPLETE;
        }
        at->words++;
        /* The runtime keeps its code within reach of a relative call. */
        if ((*word - registers->pc + (1ULL << 32)) >> 33 == 0) {
            int result = coreclr_emit(walk, *word - 1, CORECLR_FRAME_CANDIDATE);

            if (result == WALK_NATIVE)
                return WALK_CONTINUE;
            at->limit = at->words + CORECLR_SMALL_FRAME_WORDS;
            return result;
        }
    }
    return WALK_CONTINUE;
}
