/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot on arm64: reads the instructions around an interrupted PC to tell how far its frame has
 * been built or taken down. The sequences are those of build_frame() and remove_frame() in
 * HotSpot's aarch64 port. */
#pragma once

#include "bpf/runtime/hotspot/code.h"

enum {
    HOTSPOT_BYTECODE_REGISTER = 22
};

#define ARM64_RET 0xd65f03c0U
#define ARM64_PUSH_RECORD 0xa9bf7bfdU /* stp x29, x30, [sp, #-16]! */
#define ARM64_POP_RECORD 0xa8c17bfdU  /* ldp x29, x30, [sp], #16 */
#define ARM64_RECORD_MASK 0xffc07fffU
#define ARM64_SAVE_RECORD 0xa9007bfdU /* stp x29, x30, [sp, #N] */
#define ARM64_LOAD_RECORD 0xa9407bfdU
#define ARM64_ADJUST_MASK 0xff8003ffU
#define ARM64_ADD_SP 0x910003ffU
#define ARM64_SUB_SP 0xd10003ffU

enum {
    ARM64_BEHIND = 8,
    ARM64_AHEAD = 4
}; /* instructions */

WALK_INLINE __u32 arm64_instruction(const struct walk *walk, int distance)
{
    __u32 instruction;

    __builtin_memcpy(&instruction, (const __u8 *)walk->buffer + 4L * (ARM64_BEHIND + distance), 4);
    return instruction;
}

/* Looks back for the instruction that last built or took down a frame, in straight-line code. */
WALK_INLINE enum hotspot_shape arm64_last_change(const struct walk *walk, enum hotspot_shape none)
{
    for (int back = 1; back < ARM64_BEHIND; back++) {
        __u32 instruction = arm64_instruction(walk, -back);
        __u32 before = arm64_instruction(walk, -back - 1);
        bool is_jump = instruction >> 26 == 0x05 || instruction >> 21 == 0x6b0; /* b, br */

        if (instruction == ARM64_RET || is_jump)
            break;
        if (instruction == ARM64_POP_RECORD || ((instruction & ARM64_ADJUST_MASK) == ARM64_ADD_SP &&
                                                (before & ARM64_RECORD_MASK) == ARM64_LOAD_RECORD))
            return HOTSPOT_SHAPE_ABSENT;
        if ((instruction & ARM64_ADJUST_MASK) == ARM64_SUB_SP)
            return HOTSPOT_SHAPE_BUILT;
        if (instruction == ARM64_PUSH_RECORD)
            return back <= 2 ? HOTSPOT_SHAPE_LINKED : HOTSPOT_SHAPE_BUILT;
    }
    return none;
}

/* Returns an enum hotspot_shape, and overwrites the walk's buffer. */
WALK_FUNCTION int hotspot_frame_shape(struct walk *walk, __u64 code_offset, __u64 complete_offset)
{
    if (!walk || !walk_read(walk, walk->registers.pc - 4ULL * ARM64_BEHIND, walk->buffer,
                            4 * (ARM64_BEHIND + ARM64_AHEAD)))
        return HOTSPOT_SHAPE_BUILT;

    __u32 instruction = arm64_instruction(walk, 0);

    if (instruction == ARM64_RET || instruction == ARM64_PUSH_RECORD)
        return HOTSPOT_SHAPE_ABSENT;
    if (instruction == ARM64_POP_RECORD)
        return HOTSPOT_SHAPE_LINKED;
    if ((instruction & ARM64_RECORD_MASK) == ARM64_SAVE_RECORD)
        return HOTSPOT_SHAPE_UNSAVED;
    return arm64_last_change(walk, code_offset < complete_offset ? HOTSPOT_SHAPE_ABSENT
                                                                 : HOTSPOT_SHAPE_BUILT);
}

WALK_INLINE bool hotspot_follows_call(struct walk *walk, __u64 pc)
{
    __u32 instruction;

    return walk_read(walk, pc - 4, &instruction, 4) &&
           (instruction >> 26 == 0x25 || (instruction & 0xfffffc1fU) == 0xd63f0000U); /* bl, blr */
}

/* Leaves code that has saved nothing, and has taken `frame_bytes` of stack. */
WALK_INLINE int hotspot_leave_unsaved(struct walk *walk, __u64 frame_bytes)
{
    return walk_return(walk, walk->registers.r[WALK_LR], walk->registers.r[WALK_SP] + frame_bytes,
                       walk->registers.r[WALK_FP]);
}

/* The return address while arguments are moved about between a caller and the interpreter. */
WALK_INLINE __u64 hotspot_transit_return_address(struct walk *walk,
                                                 const struct hotspot_layout *layout)
{
    (void)layout;
    return walk->registers.r[WALK_LR] & ((1ULL << 48) - 1);
}

/* The interpreter returns by: ldp x29, x30; and sp, x9, -16; ret. Gives the return address if the
 * PC is past that `ldp`, else 0. */
WALK_INLINE __u64 hotspot_interpreter_exit(struct walk *walk, const struct hotspot_layout *layout,
                                           __u64 *sender_sp)
{
    __u32 code[2];

    if (!walk_read(walk, walk->registers.pc - 4, code, sizeof(code)) ||
        (code[0] != ARM64_POP_RECORD && code[1] != ARM64_RET))
        return 0;
    *sender_sp = code[1] == ARM64_RET ? walk->registers.r[WALK_SP] : walk->registers.r[9] & ~15ULL;
    return hotspot_transit_return_address(walk, layout);
}
