/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* V8's JIT step: moves up one frame of generated code, or of a builtin in V8's own file, which has
 * no unwind rows. Every V8 frame keeps a frame pointer. Below it lie a context and a function or,
 * in a stub's frame, a small integer. */
#pragma once

#include "bpf/walk/walk.h"

enum v8_frame_type {
    V8_FRAME_GENERATED, /* `detail` is a PC in generated code */
    V8_FRAME_CALLER,    /* the same, where the PC is a return address and so the frame is its own */
    V8_FRAME_BUILTIN, /* a builtin runs in the function's frame; `detail` may return to its code */
    V8_FRAME_INTERPRETED, /* the same, and the frame has the interpreter's shape */
    V8_FRAME_STUB, /* generated code of no function; `object` may be a WebAssembly instance */
};

/* Where a script keeps its number, for which V8 exports no constant. */
enum {
    V8_SCRIPT_ID = 64
};

/* Field offsets in bytes, and instance types. */
struct v8_offsets {
    __s16 frame_context;
    __s16 frame_function;
    __s16 frame_bytecode;
    __s16 frame_bytecode_offset;
    __u16 map_type;
    __u16 function_shared;
    __u16 shared_script;
    __u16 shared_literal_id;
    __u16 bytecode_type;
};

WALK_INLINE bool v8_is_object(__u64 value)
{
    return (value & 7) == 1;
}

/* A hash that distinguishes a function from a later one at the same address. */
WALK_INLINE __u32 v8_cookie(__u64 script_id, __u32 literal_id)
{
    return (__u32)(script_id >> 32) * 2654435761U + literal_id;
}

WALK_INLINE __u64 v8_field(struct walk *walk, __u64 object, __u64 offset)
{
    __u64 value;

    return v8_is_object(object) && walk_read(walk, object - 1 + offset, &value, sizeof(value))
               ? value
               : 0;
}

/* A slot below the stack pointer has not been pushed yet. */
WALK_INLINE __u64 v8_slot(struct walk *walk, __s64 offset)
{
    __u64 address = walk->registers.r[WALK_FP] + offset;
    __u64 value;

    return address >= walk->registers.r[WALK_SP] && walk_read_stack(walk, address, &value) ? value
                                                                                           : 0;
}

/* Identifies the function by its SharedFunctionInfo. The closure would not do: it is often in the
 * young generation, and would move before the host could read it. */
WALK_INLINE struct walk_frame v8_describe(struct walk *walk, const struct v8_offsets *offsets)
{
    struct walk_frame frame = {.runtime = WALK_RUNTIME_V8, .detail = walk_lookup_pc(walk)};

    if (!v8_is_object(v8_slot(walk, offsets->frame_context)))
        return frame;

    __u64 shared = v8_field(walk, v8_slot(walk, offsets->frame_function), offsets->function_shared);
    __u64 script = v8_field(walk, shared, offsets->shared_script);

    if (v8_is_object(script)) {
        frame.object = shared;
        frame.cookie = v8_cookie(v8_field(walk, script, V8_SCRIPT_ID),
                                 v8_field(walk, shared, offsets->shared_literal_id));
    }
    return frame;
}

/* A sample in a builtin that built no frame: a bytecode handler, or a call from generated code. */
WALK_INLINE void v8_describe_caller(struct walk *walk, const struct v8_offsets *offsets,
                                    struct walk_frame *frame)
{
    __u64 map = v8_field(walk, v8_slot(walk, offsets->frame_bytecode), 0);
    __u64 position = v8_slot(walk, offsets->frame_bytecode_offset);
    __u64 caller = 0;

    if ((__u16)v8_field(walk, map, offsets->map_type) == offsets->bytecode_type && !(__u32)position)
        frame->type = V8_FRAME_INTERPRETED;
    else
        frame->type = V8_FRAME_BUILTIN;
#ifdef WALK_ARM64
    caller = walk->registers.r[WALK_LR];
#else
    walk_read_stack(walk, walk->registers.r[WALK_SP], &caller);
#endif
    frame->detail = caller - 1;
}

WALK_FUNCTION int v8_step(struct walk *walk, int in_file)
{
    if (!walk)
        return WALK_INCOMPLETE;

    const struct v8_offsets *offsets = walk_runtime_data(walk, WALK_RUNTIME_V8);

    if (!offsets)
        return WALK_NATIVE;

    struct walk_frame frame = v8_describe(walk, offsets);
    bool interrupted = walk->registers.interrupted;

    if (in_file && (interrupted || !frame.object) && !walk_emit_native(walk, frame.detail))
        return WALK_TRUNCATED;
    if (in_file && frame.object && interrupted) {
        v8_describe_caller(walk, offsets, &frame);
    } else if (in_file) {
        /* The interpreter's trampoline, or a builtin such as `map`, which has no tier. */
        frame.type = V8_FRAME_INTERPRETED;
        frame.detail = 0;
    } else if (!interrupted) {
        frame.type = V8_FRAME_CALLER;
    }
    if (!in_file && !frame.object) {
        __u64 instance = v8_slot(walk, offsets->frame_function);

        frame.type = V8_FRAME_STUB;
        frame.object = v8_is_object(instance) ? instance : 0;
    }
    if ((frame.object || !in_file) && !walk_emit(walk, frame))
        return WALK_TRUNCATED;
    return walk_return_by_frame_pointer(walk);
}

/* V8's builtins lie in the same file as its C++. Code that has unwind rules of its own is C++. */
WALK_INLINE int v8_step_in(struct walk *walk, const struct walk_code *code)
{
    if (code->rule.kind != UNWIND_NONE && !(code->rule.flags & UNWIND_INFERRED))
        return WALK_NATIVE;
    return v8_step(walk, code->in_file);
}
