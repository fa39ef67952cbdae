/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's interpreter walk: finds the thread's state, then emits its chain of frames. The frames
 * that one call of the eval loop executes form a group. A running asyncio task's group also gets
 * the frames of the tasks that await it. */
#pragma once

#include "bpf/runtime/cpython/threads.h"

/* A frame's `type` has one of these in its low byte, and a `release` in its high byte. */
enum cpython_frame_type {
    CPYTHON_FRAME_CODE,
    CPYTHON_FRAME_SHIM,
};

enum {
    CPYTHON_RELEASE_SHIFT = 8,
    CPYTHON_POSITION_BITS = 20,
    CPYTHON_POSITION_MASK = (1 << CPYTHON_POSITION_BITS) - 1,
    CPYTHON_FIRST_MINOR_WITH_BASE_FRAME = 15,
    CPYTHON_LINES_EXCERPT_BYTES = 960,
};

/* Four words of a code object that include the file, and end with the name and the line table. */
struct cpython_names {
    __u64 others[2];
    __u64 name;
    __u64 lines;
};

WALK_INLINE __u64 cpython_names_offset(const struct cpython_layout *layout)
{
    return layout->code_lines + sizeof(__u64) - sizeof(struct cpython_names);
}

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

/* Reads a field of the frame in the walk's buffer. Cast the result to the field's width. */
WALK_INLINE __u64 cpython_field(const struct walk *walk, __u64 offset)
{
    return walk->buffer[offset / 8 % (sizeof(walk->buffer) / 8)] >> (offset % 8 * 8);
}

WALK_INLINE bool cpython_read_frame(struct walk *walk, const struct cpython_layout *layout,
                                    __u64 frame)
{
    /* No other field that we read comes after these two. */
    __u32 last =
        layout->frame_position > layout->frame_entry ? layout->frame_position : layout->frame_entry;

    return walk_read(walk, frame, walk->buffer, (last / 8 * 8 + 8) % sizeof(walk->buffer));
}

/* Where the bytecode starts that the frame in the buffer runs. */
WALK_INLINE __u64 cpython_bytecode(struct walk *walk, const struct cpython_layout *layout,
                                   __u64 code)
{
    __u32 copy = layout->frame_copy ? cpython_field(walk, layout->frame_copy) : 0;

    if (!copy)
        return code + layout->code_bytes;
    /* The array starts with its length. */
    return cpython_word(walk, cpython_word(walk, code + layout->code_copies) + 8 + 8ULL * copy);
}

/* A frame's `detail` holds the position in the bytecode and, up to 3.10, the address of the globals
 * in the higher bits. */
WALK_INLINE struct walk_frame cpython_describe_code(struct walk *walk,
                                                    const struct cpython_layout *layout, __u8 flags)
{
    struct cpython_names *names = (struct cpython_names *)&walk->buffer[28];
    __u64 position = cpython_field(walk, layout->frame_position);
    struct walk_frame frame = {
        .runtime = WALK_RUNTIME_CPYTHON,
        .type = CPYTHON_FRAME_CODE | cpython_progress_of(walk)->release << CPYTHON_RELEASE_SHIFT,
        .flags = flags,
        /* From 3.14 the low bits say how the reference is counted. */
        .object = cpython_field(walk, layout->frame_code) & ~7ULL,
    };

    if (walk_read(walk, frame.object + cpython_names_offset(layout), names, sizeof(*names)))
        frame.cookie = cpython_cookie(
            names, cpython_word(walk, names->name + layout->object_header + CPYTHON_STRING_HASH));
    if (layout->entry_rule == CPYTHON_EVERY_FRAME_ENTERS) {
        position = (__u32)position;
        frame.detail = cpython_field(walk, layout->frame_globals) / 16 << CPYTHON_POSITION_BITS;
    } else {
        position -= cpython_bytecode(walk, layout, frame.object);
    }
    frame.detail |= position < CPYTHON_POSITION_MASK ? position : CPYTHON_POSITION_MASK;
    return frame;
}

/* Ends a group. Interpreters may call each other, so among several its place on the C stack is
 * needed to order the groups. */
WALK_INLINE struct walk_frame cpython_describe_shim(struct walk *walk, __u64 on_stack)
{
    bool has_place = cpython_progress_of(walk)->has_several;

    return (struct walk_frame){
        .runtime = WALK_RUNTIME_CPYTHON,
        .type = CPYTHON_FRAME_SHIM,
        .flags = WALK_FRAME_ENDS_GROUP | (has_place ? WALK_FRAME_HAS_PLACE : 0),
        .object = has_place ? on_stack : 0,
    };
}

/* For the frame in the buffer. In 3.11 its owner follows the flag that marks an entry. */
WALK_INLINE bool cpython_may_begin_task(const struct walk *walk,
                                        const struct cpython_layout *layout)
{
    __u64 owner = layout->frame_entry + (layout->entry_rule == CPYTHON_FLAG_MARKS_ENTRY);

    return layout->task_coroutine && (__u8)cpython_field(walk, owner) == CPYTHON_OWNED_BY_GENERATOR;
}

/* Takes a step among suspended tasks, which may emit a frame. */
WALK_FUNCTION int cpython_emit_suspended(struct walk *walk)
{
    const struct cpython_layout *layout = walk ? cpython_layout_of(walk, 0) : NULL;

    if (!layout)
        return WALK_INCOMPLETE;

    struct cpython_awaits *awaits = cpython_awaits_of(walk);

    if (awaits->phase != AWAITS_LIST)
        cpython_awaits_step(walk);
    else if (!cpython_read_frame(walk, layout, cpython_awaits_take_frame(walk)))
        awaits->phase = AWAITS_DONE;
    else if (!walk_emit(walk, cpython_describe_code(walk, layout, 0)))
        return WALK_TRUNCATED;
    cpython_progress_of(walk)->in_awaits = awaits->phase != AWAITS_DONE;
    return WALK_CONTINUE;
}

WALK_FUNCTION int cpython_emit_frame(struct walk *walk)
{
    struct cpython_progress *at = walk ? cpython_progress_of(walk) : NULL;
    const struct cpython_layout *layout = walk ? cpython_layout_of(walk, at->release) : NULL;

    if (!layout || !cpython_read_frame(walk, layout, at->frame))
        return WALK_INCOMPLETE;

    __u8 entry = cpython_field(walk, layout->frame_entry);
    __u64 previous = cpython_field(walk, layout->frame_previous);
    struct walk_frame frame;

    if (at->owes_shim) {
        frame = cpython_describe_shim(walk, at->cframe);
        at->cframe = cpython_word(walk, at->cframe + layout->cframe_frame + sizeof(__u64));
        at->owes_shim = false;
    } else if (layout->entry_rule == CPYTHON_SHIM_MARKS_ENTRY && entry >= CPYTHON_OWNED_BY_C) {
        frame = cpython_describe_shim(walk, at->frame);
        if (!previous && layout->minor >= CPYTHON_FIRST_MINOR_WITH_BASE_FRAME) {
            at->frame = 0;
            return WALK_CONTINUE;
        }
    } else {
        bool enters = layout->entry_rule == CPYTHON_EVERY_FRAME_ENTERS ||
                      (layout->entry_rule == CPYTHON_FLAG_MARKS_ENTRY && entry);

        at->in_awaits =
            cpython_may_begin_task(walk, layout) && cpython_awaits_begin(walk, at->frame);
        at->owes_shim = enters && (at->has_several || at->in_awaits) &&
                        layout->cframe_frame != CPYTHON_NO_CFRAME;
        frame = cpython_describe_code(walk, layout,
                                      enters && !at->owes_shim ? WALK_FRAME_ENDS_GROUP : 0);
    }
    if (!at->owes_shim)
        at->frame = previous;
    return walk_emit(walk, frame) ? WALK_CONTINUE : WALK_TRUNCATED;
}

WALK_FUNCTION int cpython_search(struct walk *walk)
{
    if (!walk || !walk_runtime_is_on(WALK_RUNTIME_CPYTHON) ||
        cpython_progress_of(walk)->phase == CPYTHON_FOUND)
        return WALK_COMPLETE;

    const struct cpython_layout *layout =
        cpython_layout_of(walk, cpython_progress_of(walk)->release);

    return layout ? cpython_find_thread(walk, layout) : cpython_guess(walk);
}

WALK_INLINE int cpython_walk(struct walk *walk)
{
    if (cpython_progress_of(walk)->in_awaits)
        return cpython_emit_suspended(walk);
    return cpython_progress_of(walk)->frame ? cpython_emit_frame(walk) : cpython_search(walk);
}
