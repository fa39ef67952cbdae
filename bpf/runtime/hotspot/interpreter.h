/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Steps over a frame of HotSpot's template interpreter. Such frames are linked by frame pointer,
 * and their slots are fixed by the port's frame_*.hpp, which VMStructs does not describe. */
#pragma once

#include "bpf/runtime/hotspot/code.h"
#ifdef WALK_ARM64
#include "bpf/runtime/hotspot/arm64.h"
#else
#include "bpf/runtime/hotspot/x86.h"
#endif

/* In bytes under the frame pointer. */
enum {
    HOTSPOT_SENDER_SP = 8,
    HOTSPOT_LAST_SP = 16,
    HOTSPOT_METHOD = 24
};

/* More than the arguments and locals of any but a generated method. */
enum {
    HOTSPOT_NEARBY_BYTES = 16384
};

WALK_INLINE __u64 hotspot_sender_sp_register(const struct walk *walk,
                                             const struct hotspot_layout *layout)
{
    return walk->registers.r[layout->sender_sp_register % WALK_REGISTERS];
}

WALK_INLINE bool hotspot_is_nearby(const struct walk *walk, __u64 address)
{
    return address - walk->registers.r[WALK_SP] < HOTSPOT_NEARBY_BYTES;
}

/* Returns 0 if the class's name is on a page of the shared archive that the JVM has not touched,
 * which BPF cannot read. Those classes are never unloaded, so they need no fingerprint. */
WALK_INLINE __u32 hotspot_read_fingerprint(struct walk *walk, const struct hotspot_layout *layout)
{
    __u64 pointer = hotspot_header_u64(walk, layout->const_method_pool);
    __u16 hash;

    if (!walk_read(walk, pointer + layout->pool_holder, &pointer, 8) ||
        !walk_read(walk, pointer + layout->klass_name, &pointer, 8) ||
        !walk_read(walk, pointer + layout->symbol_hash, &hash, 2))
        return 0;
    return hotspot_fingerprint(hash, hotspot_header_u16(walk, layout->const_method_name_index),
                               hotspot_header_u16(walk, layout->const_method_code_bytes));
}

/* Emits the frame at the frame pointer. Returns an enum walk_result. */
WALK_FUNCTION int hotspot_emit_interpreted(struct walk *walk, const struct hotspot_layout *layout)
{
    if (!walk || !layout)
        return WALK_INCOMPLETE;

    __u64 fp = walk->registers.r[WALK_FP];
    __u64 saved = hotspot_stack_word(walk, fp - layout->bytecode_slot * 8ULL);
    __u64 method = hotspot_stack_word(walk, fp - HOTSPOT_METHOD);
    __u64 const_method;

    if (!walk_read(walk, method + layout->method_const_method, &const_method, 8) ||
        !walk_read(walk, const_method, walk->buffer, layout->const_method_bytes & 0x7f))
        return WALK_INCOMPLETE;

    __u64 code = const_method + layout->const_method_bytes;
    __u64 code_bytes = hotspot_header_u16(walk, layout->const_method_code_bytes);
    __u64 index = walk->registers.r[HOTSPOT_BYTECODE_REGISTER] - code;

    if (!walk->registers.interrupted || index >= code_bytes)
        index = code_bytes ? saved - code : 0; /* a native method has no bytecodes */
    if (index > code_bytes)
        return WALK_INCOMPLETE;

    struct walk_frame frame = {
        .runtime = WALK_RUNTIME_HOTSPOT,
        .type = HOTSPOT_INTERPRETED,
        .cookie = hotspot_read_fingerprint(walk, layout),
        .object = method,
        .detail = index,
    };

    return walk_emit(walk, frame) ? WALK_CONTINUE : WALK_TRUNCATED;
}

/* Whether the frame at the frame pointer records `sender_sp`, either as the stack pointer that it
 * passed to a callee or as its caller's. From JDK 22 the first of these slots counts words from the
 * frame pointer. */
WALK_INLINE bool hotspot_frame_records_sp(struct walk *walk, __u64 sender_sp)
{
    __u64 fp = walk->registers.r[WALK_FP];
    __u64 last_sp = hotspot_stack_word(walk, fp - HOTSPOT_LAST_SP);

    return last_sp == sender_sp || fp + last_sp * 8 == sender_sp ||
           hotspot_stack_word(walk, fp - HOTSPOT_SENDER_SP) == sender_sp;
}

/* Handles a sample taken while an interpreted frame is being built or taken down. The frame pointer
 * is then still the caller's, and a compiled caller leaves an older frame's in it, so following it
 * would skip callers. This moves straight to the caller, which gets the sample. Returns false if
 * the frame is whole and the frame pointer can be trusted. */
WALK_FUNCTION int hotspot_leave_partial_frame(struct walk *walk,
                                              const struct hotspot_layout *layout)
{
    if (!walk || !layout)
        return false;

    __u64 sp = walk->registers.r[WALK_SP];
    __u64 fp = walk->registers.r[WALK_FP];
    __u64 sender_sp = 0;
    __u64 pc = hotspot_interpreter_exit(walk, layout, &sender_sp);

    if (!pc) {
        sender_sp = hotspot_sender_sp_register(walk, layout);
        if (fp - sp <= layout->bytecode_slot * 8ULL) {
            if (fp != sp)
                sender_sp = hotspot_stack_word(walk, fp - HOTSPOT_SENDER_SP);
            pc = hotspot_return_address(walk, fp + 8);
            walk_return(walk, pc, sender_sp, hotspot_stack_word(walk, fp));
            return true;
        }
        if (!hotspot_is_nearby(walk, sender_sp) || hotspot_frame_records_sp(walk, sender_sp))
            return false;
        pc = hotspot_transit_return_address(walk, layout);
    }
    if (!hotspot_is_code(layout, pc) || hotspot_is_interpreter(layout, pc))
        return false;
    walk_return(walk, pc, sender_sp, fp);
    return true;
}

WALK_INLINE int hotspot_step_interpreted(struct walk *walk, const struct hotspot_layout *layout)
{
    if (walk->registers.interrupted && hotspot_leave_partial_frame(walk, layout))
        return WALK_CONTINUE;

    int result = hotspot_emit_interpreted(walk, layout);

    if (result != WALK_CONTINUE)
        return result;

    /* The interpreter extends a compiled caller's frame to hold the locals, so that caller's real
     * stack pointer is the saved sender SP. */
    __u64 fp = walk->registers.r[WALK_FP];
    __u64 sender_sp = hotspot_stack_word(walk, fp - HOTSPOT_SENDER_SP);

    hotspot_return_through(walk, fp + 8);
    if (!hotspot_is_interpreter(layout, walk->registers.pc))
        walk->registers.r[WALK_SP] = sender_sp;
    return WALK_CONTINUE;
}
