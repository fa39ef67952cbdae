/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot's JIT step: moves up one frame of a stack whose PC is in the code cache. Compiled code
 * keeps no frame pointer, but each blob's header gives its frame's size.
 *
 * Native code enters generated code only through a few entry stubs. Anywhere else, a return address
 * outside the code cache means that the walk has gone wrong. */
#pragma once

#include "bpf/runtime/hotspot/continuation.h"

/* How far a stub, or a GC barrier that saves registers, may have moved the stack pointer. */
enum {
    HOTSPOT_SCAN_WORDS = 48
};

/* The first eight characters of blobs' names, as little-endian numbers. */
#define HOTSPOT_NAME_NATIVE 0x6e2065766974616eULL   /* "native nmethod" */
#define HOTSPOT_NAME_VTABLE 0x6320656c62617476ULL   /* "vtable chunks" */
#define HOTSPOT_NAME_CACHE 0x6143656e696c6e49ULL    /* "InlineCacheBuffer" */
#define HOTSPOT_NAME_ADAPTERS 0x204932432f433249ULL /* "I2C/C2I adapters" */
#define HOTSPOT_NAME_UPCALL 0x735f6c6c61637075ULL   /* "upcall_stub" */
#define HOTSPOT_NAME_HANDLES 0x6148646f6874654dULL  /* "MethodHandles adapters" */
#define HOTSPOT_NAME_FLUSH 0x63695f6873756c66ULL    /* "flush_icache_stub" */
#define HOTSPOT_NAME_VERSION 0x69737265565f4d56ULL  /* "VM_Version stub" */

/* Checks a slot that was guessed to hold a return address, more strictly than hotspot_is_code():
 * the address must follow a call, and that caller's frame must end in another return address.
 * Overwrites the walk's buffer. */
WALK_FUNCTION int hotspot_holds_return(struct walk *walk, const struct hotspot_layout *layout,
                                       __u64 slot)
{
    if (!walk || !layout)
        return false;

    __u64 pc = hotspot_return_address(walk, slot);

    if (!hotspot_is_code(layout, pc))
        return false;
    if (hotspot_is_interpreter(layout, pc))
        return true;

    __u64 blob = hotspot_follows_call(walk, pc) ? hotspot_find_blob(walk, layout, pc - 1) : 0;

    if (!blob || !walk_read(walk, blob, walk->buffer, HOTSPOT_HEADER_BYTES))
        return false;
    slot += hotspot_header_frame_bytes(walk, layout);
    return hotspot_is_code(layout, hotspot_return_address(walk, slot));
}

/* Returns the first slot from `slot` up that holds a return address, or 0. */
WALK_INLINE __u64 hotspot_scan(struct walk *walk, const struct hotspot_layout *layout, __u64 slot)
{
    for (int i = 0; i < HOTSPOT_SCAN_WORDS; i++, slot += 8) {
        if (hotspot_holds_return(walk, layout, slot))
            return slot;
    }
    return 0;
}

WALK_INLINE __u64 hotspot_name_prefix(struct walk *walk, __u64 name)
{
    __u64 prefix;

    return walk_read(walk, name, &prefix, sizeof(prefix)) ? prefix : 0;
}

WALK_INLINE int hotspot_leave_shape(struct walk *walk, int shape, __u64 frame_bytes)
{
    if (shape == HOTSPOT_SHAPE_LINKED)
        return hotspot_return_through(walk, walk->registers.r[WALK_SP] + 8);
    return hotspot_leave_unsaved(walk, shape == HOTSPOT_SHAPE_UNSAVED ? frame_bytes : 0);
}

/* A frame that awaits deoptimization returns to a handler, and keeps its own PC in a slot. */
WALK_INLINE __u64 hotspot_original_pc(struct walk *walk, const struct hotspot_layout *layout)
{
    __u64 pc = walk->registers.pc;
    __u32 offset;

    if (pc != hotspot_header_address(walk, layout, layout->nmethod_deopt) &&
        pc != hotspot_header_address(walk, layout, layout->nmethod_deopt_handle))
        return pc;
    if (!walk_read(walk, walk->state[HOTSPOT_STATE_BLOB] + layout->nmethod_original_pc, &offset, 4))
        return pc;
    return hotspot_return_address(walk, walk->registers.r[WALK_SP] + offset);
}

/* This and hotspot_step_stub() expect the blob's header in the walk's buffer. */
WALK_INLINE int hotspot_step_compiled(struct walk *walk, const struct hotspot_layout *layout)
{
    __u64 name = hotspot_header_u64(walk, layout->blob_name);
    __u64 frame_bytes = hotspot_header_frame_bytes(walk, layout);
    struct walk_frame frame = {
        .runtime = WALK_RUNTIME_HOTSPOT,
        .object = walk->state[HOTSPOT_STATE_BLOB],
        .detail = hotspot_original_pc(walk, layout) -
                  hotspot_header_address(walk, layout, layout->blob_code),
    };
    int shape = frame_bytes ? HOTSPOT_SHAPE_BUILT : HOTSPOT_SHAPE_ABSENT;

    if (frame_bytes && walk->registers.interrupted)
        shape = hotspot_frame_shape(walk, frame.detail,
                                    hotspot_header_u16(walk, layout->blob_frame_complete));
    frame.type = walk->registers.interrupted ? HOTSPOT_COMPILED_LEAF : HOTSPOT_COMPILED;
    if (shape != HOTSPOT_SHAPE_BUILT)
        frame.type = HOTSPOT_COMPILED_EDGE;
    if (!walk_read(walk, frame.object + layout->nmethod_compile_id, &frame.cookie, 4))
        return WALK_INCOMPLETE;
    if (shape != HOTSPOT_SHAPE_TRAMPOLINE && !walk_emit(walk, frame))
        return WALK_TRUNCATED;
    if (shape != HOTSPOT_SHAPE_BUILT)
        return hotspot_leave_shape(walk, shape, frame_bytes);

    __u64 slot = walk->registers.r[WALK_SP] + frame_bytes - 8;

    /* A chunk's last frame may have no return address. */
    if (walk->state[HOTSPOT_STATE_CHUNK])
        return hotspot_return_through(walk, slot);
    if (hotspot_is_code(layout, hotspot_return_address(walk, slot))) {
        hotspot_return_through(walk, slot);
        if (layout->chunks.klass && !walk->state[HOTSPOT_STATE_WRAPPER_CALLER])
            hotspot_note_wrapper(walk, hotspot_name_prefix(walk, name) == HOTSPOT_NAME_NATIVE);
        return WALK_CONTINUE;
    }
    /* Wrappers keep a frame pointer, and the one that enters a virtual thread varies in size. */
    if (hotspot_name_prefix(walk, name) == HOTSPOT_NAME_NATIVE)
        return walk_return_by_frame_pointer(walk);
    slot = hotspot_scan(walk, layout, slot + 8);
    return slot ? hotspot_return_through(walk, slot) : WALK_INCOMPLETE;
}

/* Whether a stub has linked a frame of its own, and not inherited an interpreted caller's. */
WALK_INLINE bool hotspot_stub_has_record(struct walk *walk, const struct hotspot_layout *layout)
{
    __u64 fp = walk->registers.r[WALK_FP];

    if (!hotspot_is_nearby(walk, fp) ||
        !hotspot_is_code(layout, hotspot_return_address(walk, fp + 8)))
        return false;
    return !walk->registers.interrupted || fp == walk->registers.r[WALK_SP] ||
           hotspot_stack_word(walk, fp - HOTSPOT_SENDER_SP) - fp >= HOTSPOT_NEARBY_BYTES;
}

/* An adapter moves arguments between registers and the stack, and the return address with them. */
WALK_INLINE int hotspot_leave_adapter(struct walk *walk, const struct hotspot_layout *layout)
{
    __u64 sender_sp = hotspot_sender_sp_register(walk, layout);

    if (!hotspot_is_nearby(walk, sender_sp) ||
        hotspot_holds_return(walk, layout, walk->registers.r[WALK_SP]))
        return hotspot_leave_unsaved(walk, 0);
    return walk_return(walk, hotspot_transit_return_address(walk, layout), sender_sp,
                       walk->registers.r[WALK_FP]);
}

/* Whether native code calls this stub: to enter Java, to flush new code, or to ask for the CPU's
 * features. */
WALK_INLINE bool hotspot_is_entry_stub(struct walk *walk, const struct hotspot_layout *layout)
{
    if (walk->registers.pc == layout->call_stub_return)
        return true;

    __u64 prefix = hotspot_name_prefix(walk, hotspot_header_u64(walk, layout->blob_name));

    return prefix == HOTSPOT_NAME_UPCALL || prefix == HOTSPOT_NAME_FLUSH ||
           prefix == HOTSPOT_NAME_VERSION;
}

WALK_INLINE int hotspot_leave_entry_stub(struct walk *walk, __u64 name)
{
    __u64 prefix = hotspot_name_prefix(walk, name);
    __u64 slot = walk->registers.r[WALK_SP];

    if (prefix == HOTSPOT_NAME_FLUSH)
        return hotspot_leave_unsaved(walk, 0);
    if (prefix != HOTSPOT_NAME_VERSION)
        return walk_return_by_frame_pointer(walk);
    /* It pushes the frame pointer and then two more registers, but makes no frame record. */
    slot += 16;
    return hotspot_stack_word(walk, slot) == walk->registers.r[WALK_FP]
               ? hotspot_return_through(walk, slot + 8)
               : WALK_INCOMPLETE;
}

WALK_INLINE int hotspot_step_stub(struct walk *walk, const struct hotspot_layout *layout,
                                  bool is_entry_stub)
{
    __u64 sp = walk->registers.r[WALK_SP];
    __u64 frame_bytes = hotspot_header_frame_bytes(walk, layout);
    struct walk_frame frame = {
        .runtime = WALK_RUNTIME_HOTSPOT,
        .type = HOTSPOT_STUB,
        .object = hotspot_header_u64(walk, layout->blob_name),
        .detail = walk_lookup_pc(walk),
    };

    if (hotspot_is_at_barrier(walk, layout))
        frame.type = HOTSPOT_UNREAD_CHUNKS;
    if (!walk_emit(walk, frame))
        return WALK_TRUNCATED;
    if (is_entry_stub)
        return hotspot_leave_entry_stub(walk, frame.object);
    if (walk->registers.interrupted) {
        __u64 prefix = hotspot_name_prefix(walk, frame.object);
        int shape = hotspot_frame_shape(walk, 0, 0);

        if (prefix == HOTSPOT_NAME_ADAPTERS || prefix == HOTSPOT_NAME_HANDLES)
            return hotspot_leave_adapter(walk, layout);
        if (prefix == HOTSPOT_NAME_VTABLE || prefix == HOTSPOT_NAME_CACHE)
            shape = HOTSPOT_SHAPE_ABSENT;
        if (shape != HOTSPOT_SHAPE_BUILT)
            return hotspot_leave_shape(walk, shape, frame_bytes);
    } else if (frame_bytes &&
               hotspot_is_code(layout, hotspot_return_address(walk, sp + frame_bytes - 8))) {
        return hotspot_return_through(walk, sp + frame_bytes - 8);
    }
    if (hotspot_stub_has_record(walk, layout))
        return walk_return_by_frame_pointer(walk);

    __u64 slot = hotspot_scan(walk, layout, sp);

    if (slot)
        return walk_return(walk, hotspot_return_address(walk, slot), slot + 8,
                           walk->registers.r[WALK_FP]);
    return WALK_INCOMPLETE;
}

WALK_FUNCTION int hotspot_step(struct walk *walk)
{
    const struct hotspot_layout *layout =
        walk ? walk_runtime_data(walk, WALK_RUNTIME_HOTSPOT) : NULL;

    if (!layout)
        return WALK_INCOMPLETE;

    if (hotspot_is_at_barrier(walk, layout) && hotspot_cross_barrier(walk, layout))
        return hotspot_is_code(layout, walk->registers.pc) ? WALK_CONTINUE : WALK_INCOMPLETE;

    bool is_entry_stub = false;
    __u64 interpreted_fp = 0;
    int result;

    if (hotspot_is_interpreter(layout, walk->registers.pc)) {
        interpreted_fp = walk->registers.r[WALK_FP];
        result = hotspot_step_interpreted(walk, layout);
    } else if (!hotspot_load_blob(walk, layout, walk_lookup_pc(walk))) {
        result = WALK_INCOMPLETE;
    } else if (hotspot_header_is_nmethod(walk, layout)) {
        result = hotspot_step_compiled(walk, layout);
    } else {
        is_entry_stub = hotspot_is_entry_stub(walk, layout);
        result = hotspot_step_stub(walk, layout, is_entry_stub);
    }
    if (result == WALK_CONTINUE && walk->state[HOTSPOT_STATE_CHUNK])
        result = hotspot_step_in_chunk(walk, layout, interpreted_fp);
    if (result == WALK_CONTINUE && !is_entry_stub && !hotspot_is_code(layout, walk->registers.pc))
        return WALK_INCOMPLETE;
    return result;
}
