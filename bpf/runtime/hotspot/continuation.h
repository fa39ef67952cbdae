/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The outer frames of a virtual thread that has yielded. Only the innermost few are copied back to
 * its carrier's stack, and the last of those returns to a stub, the return barrier. The others stay
 * on the heap, in a chain of StackChunk objects. The walk leaves the stack at the barrier, steps
 * through the chunks, and comes back at the frame that entered the thread.
 *
 * A chunk holds frames as the stack does, but for the interpreter's pointers into frames, which are
 * counts of words. The rules are those of HotSpot's StackChunkFrameStream. */
#pragma once

#include "bpf/runtime/hotspot/interpreter.h"

enum {
    /* How far the arguments of the barrier's callee may reach. */
    HOTSPOT_ENTRY_WORDS = 48,
    HOTSPOT_ENTRY_MIN_BYTES = 40,
    HOTSPOT_EMPTY_CHUNKS = 2,
};

/* Generational ZGC keeps colours in a pointer's low bits. On x86-64 the address starts right above
 * the one that is set of bits 12 to 15. */
WALK_INLINE __u64 hotspot_uncolour(__u64 pointer)
{
#ifdef WALK_ARM64
    return pointer >> 16;
#else
    __u64 colour = pointer >> 12 & 15;

    return pointer >> (13 + (colour > 1) + (colour > 2) + (colour > 4));
#endif
}

/* Follows a field, and returns 0 unless it leads to a StackChunk. */
WALK_INLINE __u64 hotspot_read_chunk(struct walk *walk, const struct hotspot_chunks *chunks,
                                     __u64 field)
{
    __u64 *word = &walk->buffer[0];

    if (!walk_read(walk, field, word, 8))
        return 0;

    __u64 chunk = chunks->has_colours ? hotspot_uncolour(*word) : *word;

    if (chunks->is_narrow)
        chunk = chunks->oop_base + ((__u64)(__u32)chunk << (chunks->oop_shift & 63));
    if (!walk_read(walk, chunk + chunks->klass_offset, word, 8))
        return 0;
    return (__u32)(*word >> (chunks->klass_shift & 63)) == chunks->klass ? chunk : 0;
}

WALK_INLINE __u64 hotspot_chunk_int(struct walk *walk, __u64 field)
{
    return walk_read(walk, field, walk->buffer, 8) ? (__u32)walk->buffer[0] : 0;
}

WALK_INLINE void hotspot_return_in_chunk(struct walk *walk, const struct hotspot_layout *layout,
                                         __u64 sp)
{
    hotspot_return_through(walk, sp - 8);
    if (hotspot_is_interpreter(layout, walk->registers.pc))
        walk->registers.r[WALK_FP] = sp - 16 + walk->registers.r[WALK_FP] * 8;
}

/* Moves to the top frame of the chunk that `field` leads to, or of the first after it that has any.
 * Returns false if there is none. */
WALK_FUNCTION int hotspot_enter_chunk(struct walk *walk, const struct hotspot_layout *layout,
                                      __u64 field)
{
    if (!walk || !layout)
        return false;

    const struct hotspot_chunks *chunks = &layout->chunks;

    walk->state[HOTSPOT_STATE_CHUNK] = 0;
    for (int i = 0; i <= HOTSPOT_EMPTY_CHUNKS; i++) {
        __u64 chunk = hotspot_read_chunk(walk, chunks, field);

        if (!chunk)
            return false;

        __u64 top = hotspot_chunk_int(walk, chunk + chunks->top);
        __u64 bottom = hotspot_chunk_int(walk, chunk + chunks->bottom);

        if (chunks->argument_words)
            bottom -= hotspot_chunk_int(walk, chunk + chunks->argument_words);
        if (top < bottom) {
            walk->state[HOTSPOT_STATE_CHUNK] = chunk;
            walk->state[HOTSPOT_STATE_CHUNK_END] = chunk + chunks->frames + bottom * 8;
            hotspot_return_in_chunk(walk, layout, chunk + chunks->frames + top * 8);
            return true;
        }
        field = chunk + chunks->parent;
    }
    return false;
}

/* Finds the ContinuationEntry above the barrier, and leaves its address in the walk's state. It
 * starts with its parent, of which a virtual thread has none, and then has the Continuation. */
WALK_FUNCTION int hotspot_find_entry(struct walk *walk, const struct hotspot_layout *layout)
{
    if (!walk || !layout)
        return false;
    for (__u64 i = 0; i < HOTSPOT_ENTRY_WORDS; i++) {
        __u64 entry = walk->registers.r[WALK_SP] + i * 8;

        if (!walk_read(walk, entry, &walk->buffer[1], 16))
            return false;
        if (walk->buffer[1] ||
            !hotspot_read_chunk(walk, &layout->chunks, walk->buffer[2] + layout->chunks.tail))
            continue;
        walk->state[HOTSPOT_STATE_ENTRY] = entry;
        walk->state[HOTSPOT_STATE_TAIL] = walk->buffer[2] + layout->chunks.tail;
        return true;
    }
    return false;
}

/* The entry is all of its frame, so the frame's record follows it. */
WALK_FUNCTION int hotspot_return_to_entry(struct walk *walk, const struct hotspot_layout *layout)
{
    if (!walk || !layout)
        return WALK_INCOMPLETE;

    __u64 fp = walk->state[HOTSPOT_STATE_ENTRY] + HOTSPOT_ENTRY_MIN_BYTES;

    for (int i = 0; i < 4 && !hotspot_is_code(layout, hotspot_return_address(walk, fp + 8)); i++)
        fp += 8;
    walk->state[HOTSPOT_STATE_CHUNK] = 0;
    if (!walk_read(walk, layout->chunks.entry_return, walk->buffer, 8))
        return WALK_INCOMPLETE;
    return walk_return(walk, walk->buffer[0], walk->state[HOTSPOT_STATE_ENTRY], fp);
}

WALK_INLINE bool hotspot_is_at_barrier(const struct walk *walk, const struct hotspot_layout *layout)
{
    return walk->registers.pc == layout->chunks.return_barrier && !walk->registers.interrupted;
}

/* Call it after leaving the innermost compiled frame. A thread yields through a native method's
 * wrapper. */
WALK_INLINE void hotspot_note_wrapper(struct walk *walk, bool is_wrapper)
{
    walk->state[HOTSPOT_STATE_WRAPPER_CALLER] = is_wrapper ? walk->registers.pc : 1;
    walk->state[HOTSPOT_STATE_WRAPPER_COUNTS] = (__u64)walk->frame_count << 32 | walk->word_count;
}

/* Leaves the barrier for the chunks. Returns false where their frames cannot be known: on the host,
 * which would see the chunks of a later time. */
WALK_INLINE bool hotspot_cross_barrier(struct walk *walk, const struct hotspot_layout *layout)
{
#ifndef __bpf__
    return false;
#endif
    if (!layout->chunks.klass || !hotspot_find_entry(walk, layout))
        return false;
    if (!hotspot_enter_chunk(walk, layout, walk->state[HOTSPOT_STATE_TAIL]))
        return hotspot_return_to_entry(walk, layout) == WALK_CONTINUE;
    /* A thread that is yielding has copied its frames to the chunk, and has not left them yet. The
     * copies are walked, and the frames from the stack are dropped. */
    if (walk->registers.pc == walk->state[HOTSPOT_STATE_WRAPPER_CALLER]) {
        walk->word_count = (__u32)walk->state[HOTSPOT_STATE_WRAPPER_COUNTS];
        walk->frame_count = walk->state[HOTSPOT_STATE_WRAPPER_COUNTS] >> 32;
    }
    return true;
}

/* Corrects the registers after a step inside a chunk, or returns WALK_COMPLETE at its end. `fp` is
 * that of the frame that was left if the interpreter ran it, and otherwise 0. */
WALK_FUNCTION int hotspot_follow_chunk(struct walk *walk, const struct hotspot_layout *layout,
                                       __u64 fp)
{
    if (!walk || !layout)
        return WALK_INCOMPLETE;

    __u64 sp = fp ? fp + 16 : walk->registers.r[WALK_SP];
    __u64 reach = sp + 16;

    /* An interpreted frame reaches to its first local, whose place is kept above the bytecode's. */
    if (fp)
        reach = fp + hotspot_stack_word(walk, fp - layout->bytecode_slot * 8ULL + 8) * 8 + 8;
    if (reach >= walk->state[HOTSPOT_STATE_CHUNK_END])
        return WALK_COMPLETE;
    hotspot_return_in_chunk(walk, layout, sp);
    if (fp && !hotspot_is_interpreter(layout, walk->registers.pc))
        walk->registers.r[WALK_SP] = fp + hotspot_stack_word(walk, fp - HOTSPOT_SENDER_SP) * 8;
    return WALK_CONTINUE;
}

WALK_INLINE int hotspot_step_in_chunk(struct walk *walk, const struct hotspot_layout *layout,
                                      __u64 fp)
{
    int result = hotspot_follow_chunk(walk, layout, fp);

    if (result != WALK_COMPLETE)
        return result;
    if (hotspot_enter_chunk(walk, layout, walk->state[HOTSPOT_STATE_CHUNK] + layout->chunks.parent))
        return WALK_CONTINUE;
    return hotspot_return_to_entry(walk, layout);
}
