/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot on x86-64: reads the instructions around an interrupted PC to tell how far its frame has
 * been built or taken down. The sequences are those of verified_entry(), build_frame() and
 * MachEpilogNode in HotSpot's x86 port. */
#pragma once

#include "bpf/runtime/hotspot/code.h"

enum {
    HOTSPOT_BYTECODE_REGISTER = 13
};

/* Instructions, as little-endian numbers. */
enum {
    X86_PUSH_RBP = 0x55,
    X86_POP_RBP = 0x5d,
    X86_RET = 0xc3,
    X86_LEAVE = 0xc9,
    X86_CALL = 0xe8,
    X86_JMP = 0xe9,
    X86_POP_R13 = 0x5d41,
    X86_MOV_RBX = 0xbb48,
    X86_JCC = 0x800f,           /* the condition is in bits 8 to 11 */
    X86_CALL_REGISTER = 0xd0ff, /* the register is in bits 8 to 10 */
    X86_MOV_RBP_RSP = 0xec8b48,
    X86_SUB_RSP = 0xec8148,    /* bit 9 is set if the operand is one byte */
    X86_ADD_RSP = 0xc48148,    /* likewise */
    X86_BANG_STACK = 0x248489, /* mov [rsp - N], eax */
    X86_SAVE_RBP = 0x246c8948, /* mov [rsp + N], rbp */
    X86_SAVE_RBP_FAR = 0x24ac8948,
    X86_POLL_R10 = 0x028541, /* test [r10], eax */
    X86_POLL_RIP = 0x0585,
};

enum {
    X86_BEHIND_BYTES = 32,
    X86_AHEAD_BYTES = 16
};

/* `count` bytes, at most 4, from `distance` bytes past the PC. */
WALK_INLINE __u32 x86_bytes(const struct walk *walk, int distance, int count)
{
    __u32 bytes;

    __builtin_memcpy(&bytes, (const __u8 *)walk->buffer + X86_BEHIND_BYTES + distance, 4);
    return bytes & (~0U >> (32 - 8 * count));
}

WALK_INLINE bool x86_adjusts_rsp(const struct walk *walk, int distance, __u32 operation)
{
    return (x86_bytes(walk, distance, 3) & ~0x200U) == operation;
}

WALK_INLINE bool x86_load_code(struct walk *walk)
{
    return walk_read(walk, walk->registers.pc - X86_BEHIND_BYTES, walk->buffer,
                     X86_BEHIND_BYTES + X86_AHEAD_BYTES);
}

/* Whether the frame is gone, and only a safepoint poll or a jump comes before the return. */
WALK_INLINE bool x86_is_after_epilogue(const struct walk *walk)
{
    if (x86_bytes(walk, -1, 1) == X86_POP_RBP &&
        (x86_adjusts_rsp(walk, -5, X86_ADD_RSP) || x86_adjusts_rsp(walk, -8, X86_ADD_RSP)))
        return true;
    if (x86_bytes(walk, 6, 1) == X86_RET &&
        ((x86_bytes(walk, 0, 2) & 0xf0ff) == X86_JCC || x86_bytes(walk, 0, 2) == X86_POLL_RIP))
        return true;
    if (x86_bytes(walk, 3, 1) == X86_RET && x86_bytes(walk, 0, 3) == X86_POLL_R10)
        return true;
    /* A native method's wrapper checks for an exception: cmp [r15 + 8], 0. */
    return x86_bytes(walk, -1, 2) == (X86_LEAVE | 0x49 << 8) && x86_bytes(walk, 2, 1) == 0x7f;
}

WALK_INLINE bool x86_has_allocated_frame(const struct walk *walk, __u64 code_offset)
{
    for (int back = 4; back <= X86_BEHIND_BYTES; back++) {
        if (x86_adjusts_rsp(walk, -back, X86_SUB_RSP))
            return (__u64)back <= code_offset;
    }
    return false;
}

/* Trusts the instructions before `complete_offset`, because that offset does not cover the separate
 * entry used by on-stack replacement. Returns an enum hotspot_shape, and overwrites the walk's
 * buffer. */
WALK_FUNCTION int hotspot_frame_shape(struct walk *walk, __u64 code_offset, __u64 complete_offset)
{
    if (!walk || !x86_load_code(walk))
        return HOTSPOT_SHAPE_BUILT;

    __u32 opcode = x86_bytes(walk, 0, 1);

    if (opcode == X86_PUSH_RBP || opcode == X86_RET || x86_bytes(walk, 0, 3) == X86_BANG_STACK ||
        x86_is_after_epilogue(walk))
        return HOTSPOT_SHAPE_ABSENT;
    if (opcode == X86_POP_RBP ||
        (x86_bytes(walk, -1, 1) == X86_PUSH_RBP && x86_bytes(walk, 0, 3) == X86_MOV_RBP_RSP))
        return HOTSPOT_SHAPE_LINKED;
    if (x86_adjusts_rsp(walk, 0, X86_SUB_RSP) &&
        (x86_bytes(walk, -1, 1) == X86_PUSH_RBP || x86_bytes(walk, -3, 3) == X86_MOV_RBP_RSP))
        return HOTSPOT_SHAPE_LINKED;
    if ((x86_bytes(walk, 0, 2) == X86_MOV_RBX && x86_bytes(walk, 10, 1) == X86_JMP) ||
        (x86_bytes(walk, -10, 2) == X86_MOV_RBX && opcode == X86_JMP))
        return HOTSPOT_SHAPE_TRAMPOLINE;
    if (code_offset >= complete_offset)
        return HOTSPOT_SHAPE_BUILT;
    if (x86_bytes(walk, 0, 4) == X86_SAVE_RBP || x86_bytes(walk, 0, 4) == X86_SAVE_RBP_FAR)
        return HOTSPOT_SHAPE_UNSAVED;
    return x86_has_allocated_frame(walk, code_offset) ? HOTSPOT_SHAPE_BUILT : HOTSPOT_SHAPE_ABSENT;
}

WALK_INLINE bool hotspot_follows_call(struct walk *walk, __u64 pc)
{
    __u8 code[5];

    return walk_read(walk, pc - sizeof(code), code, sizeof(code)) &&
           (code[0] == X86_CALL || ((code[3] | code[4] << 8) & 0xf8ff) == X86_CALL_REGISTER);
}

/* Leaves code that has saved nothing, and has taken `frame_bytes` of stack, or none if that is 0.
 */
WALK_INLINE int hotspot_leave_unsaved(struct walk *walk, __u64 frame_bytes)
{
    __u64 sp = walk->registers.r[WALK_SP] + (frame_bytes ? frame_bytes : 8);

    return walk_return(walk, hotspot_stack_word(walk, sp - 8), sp, walk->registers.r[WALK_FP]);
}

/* The return address while arguments are moved about between a caller and the interpreter. */
WALK_INLINE __u64 hotspot_transit_return_address(struct walk *walk,
                                                 const struct hotspot_layout *layout)
{
    __u64 on_stack = hotspot_stack_word(walk, walk->registers.r[WALK_SP]);

    return hotspot_is_code(layout, on_stack) ? on_stack : walk->registers.r[WALK_AX];
}

/* The interpreter returns by: leave; pop r13; mov rsp, rbx; jmp r13. Gives the return address if
 * the PC is past that `leave`, else 0. */
WALK_INLINE __u64 hotspot_interpreter_exit(struct walk *walk, const struct hotspot_layout *layout,
                                           __u64 *sender_sp)
{
    *sender_sp = walk->registers.r[WALK_BX];
    if (hotspot_is_code(layout, walk->registers.r[HOTSPOT_BYTECODE_REGISTER]))
        return walk->registers.r[HOTSPOT_BYTECODE_REGISTER];
    if (x86_load_code(walk) && x86_bytes(walk, -1, 3) == (X86_LEAVE | X86_POP_R13 << 8))
        return hotspot_stack_word(walk, walk->registers.r[WALK_SP]);
    return 0;
}
