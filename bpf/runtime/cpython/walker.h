/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's interpreter walk: finds the thread's state, then emits its chain of frames. The frames
 * that one call of the eval loop executes form a group. The state is found through the
 * interpreter's list of threads, so the walk needs no knowledge of libc's thread-local storage. */
#pragma once

#include "bpf/walk/walk.h"

enum cpython_entry_rule {
    CPYTHON_EVERY_FRAME_ENTERS, /* up to 3.10 */
    CPYTHON_FLAG_MARKS_ENTRY,   /* 3.11 */
    CPYTHON_SHIM_MARKS_ENTRY,   /* from 3.12: a frame without code, owned by the C stack */
};

enum cpython_frame_type {
    CPYTHON_FRAME_CODE,
    CPYTHON_FRAME_SHIM,
};

enum {
    CPYTHON_OWNED_BY_C = 3,
    CPYTHON_NO_CFRAME = 0xffff,
    CPYTHON_POSITION_BITS = 20,
    CPYTHON_POSITION_MASK = (1 << CPYTHON_POSITION_BITS) - 1,
    /* On arm64, libc puts the pthread_t a little below the thread pointer. */
    CPYTHON_PTHREAD_MAX_BYTES = 4096,
};

/* Field offsets, in bytes. */
struct cpython_offsets {
    __u64 interpreters; /* the address of the list's head */
    __u32 interpreter_next;
    __u32 interpreter_threads;
    __u16 thread_next;
    __u16 thread_id;
    __u16 thread_frame;
    __u16 cframe_frame; /* CPYTHON_NO_CFRAME if the thread points straight at its frame */
    __u16 frame_bytes;  /* covers the next five fields */
    __u16 frame_previous;
    __u16 frame_code;
    /* An int up to 3.10, and later a pointer into the code object. */
    __u16 frame_position;
    __u16 frame_entry;
    __u16 frame_globals; /* up to 3.10 */
    /* Where struct cpython_names starts: four words that include the file, and end with the name
     * and the line table. */
    __u16 code_names;
    __u16 string_hash;
    __u16 code_instructions;
    __u16 entry_rule; /* enum cpython_entry_rule */
};

struct cpython_progress {
    __u64 started;
    __u64 interpreter;
    __u64 thread;
    __u64 frame;
};

struct cpython_names {
    __u64 others[2];
    __u64 name;
    __u64 lines;
};

/* A hash that distinguishes a code object from a later one at the same address. The name's address
 * alone would not do: all modules share one `<module>` string, and a freed name's address is soon
 * reused. */
WALK_INLINE __u32 cpython_cookie(const struct cpython_names *names, __u64 name_hash)
{
    const __u64 odd = 0x9e3779b97f4a7c15ULL;
    __u64 mixed = (name_hash ^ names->others[0]) * odd;

    mixed = (mixed + names->others[1]) * odd;
    mixed = (mixed + names->name) * odd;
    return (mixed + names->lines) * odd >> 32;
}

WALK_INLINE __u64 cpython_pointer(struct walk *walk, __u64 address)
{
    __u64 value;

    return walk_read(walk, address, &value, sizeof(value)) ? value : 0;
}

/* Reads a field of the frame in the walk's buffer. Cast the result to the field's width. */
WALK_INLINE __u64 cpython_field(const struct walk *walk, __u64 offset)
{
    return walk->buffer[offset / 8 % (sizeof(walk->buffer) / 8)] >> (offset % 8 * 8);
}

/* Looks at one thread, or moves to the next interpreter. */
WALK_INLINE int cpython_find_thread(struct walk *walk, const struct cpython_offsets *offsets,
                                    struct cpython_progress *at)
{
    if (!at->thread) {
        at->interpreter =
            cpython_pointer(walk, at->started ? at->interpreter + offsets->interpreter_next
                                              : offsets->interpreters);
        at->started = true;
        if (!at->interpreter)
            return WALK_COMPLETE;
        at->thread = cpython_pointer(walk, at->interpreter + offsets->interpreter_threads);
        return WALK_CONTINUE;
    }

    __u64 pthread = cpython_pointer(walk, at->thread + offsets->thread_id);

    if (walk->registers.thread_pointer - pthread < CPYTHON_PTHREAD_MAX_BYTES) {
        at->frame = cpython_pointer(walk, at->thread + offsets->thread_frame);
        if (offsets->cframe_frame != CPYTHON_NO_CFRAME)
            at->frame = cpython_pointer(walk, at->frame + offsets->cframe_frame);
    }
    if (!at->frame)
        at->thread = cpython_pointer(walk, at->thread + offsets->thread_next);
    return WALK_CONTINUE;
}

/* Builds the frame to emit. Its `detail` holds the position in the bytecode and, up to 3.10, the
 * address of the globals in the higher bits. */
WALK_INLINE struct walk_frame cpython_describe(struct walk *walk,
                                               const struct cpython_offsets *offsets)
{
    struct walk_frame frame = {.runtime = WALK_RUNTIME_CPYTHON, .flags = WALK_FRAME_ENDS_GROUP};
    __u8 entry = cpython_field(walk, offsets->frame_entry);
    __u64 position = cpython_field(walk, offsets->frame_position);
    struct cpython_names names;

    if (offsets->entry_rule == CPYTHON_SHIM_MARKS_ENTRY && entry >= CPYTHON_OWNED_BY_C) {
        frame.type = CPYTHON_FRAME_SHIM;
        return frame;
    }
    /* From 3.14 the low bits say how the reference is counted. */
    frame.object = cpython_field(walk, offsets->frame_code) & ~7ULL;
    if (walk_read(walk, frame.object + offsets->code_names, &names, sizeof(names)))
        frame.cookie =
            cpython_cookie(&names, cpython_pointer(walk, names.name + offsets->string_hash));
    if (offsets->entry_rule == CPYTHON_EVERY_FRAME_ENTERS) {
        position = (__u32)position;
        frame.detail = cpython_field(walk, offsets->frame_globals) / 16 << CPYTHON_POSITION_BITS;
    } else {
        position -= frame.object + offsets->code_instructions;
        if (offsets->entry_rule == CPYTHON_SHIM_MARKS_ENTRY || !entry)
            frame.flags = 0;
    }
    frame.detail |= position < CPYTHON_POSITION_MASK ? position : CPYTHON_POSITION_MASK;
    return frame;
}

WALK_FUNCTION int cpython_walk(struct walk *walk)
{
    if (!walk)
        return WALK_INCOMPLETE;

    const struct cpython_offsets *offsets = walk_runtime_data(walk, WALK_RUNTIME_CPYTHON);
    struct cpython_progress *at = (struct cpython_progress *)walk->state;

    if (!offsets)
        return WALK_INCOMPLETE;
    if (!at->frame)
        return cpython_find_thread(walk, offsets, at);
    if (!walk_read(walk, at->frame, walk->buffer, offsets->frame_bytes % sizeof(walk->buffer)))
        return WALK_INCOMPLETE;
    if (!walk_emit(walk, cpython_describe(walk, offsets)))
        return WALK_TRUNCATED;
    at->frame = cpython_field(walk, offsets->frame_previous);
    return at->frame ? WALK_CONTINUE : WALK_COMPLETE;
}
