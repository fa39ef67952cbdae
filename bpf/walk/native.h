/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The native step: moves up one frame by an unwind rule. It runs in BPF and on the host. */
#pragma once

#include "bpf/walk/go.h"
#include "bpf/walk/walk.h"

#ifdef WALK_ARM64
/* struct rt_sigframe: a siginfo, then a ucontext whose registers are x0 to x30, sp and pc. */
enum {
    SIGNAL_REGISTERS_OFFSET = 312,
    SIGNAL_WORDS = 33
};
#else
/* A ucontext, whose registers are r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip. */
enum {
    SIGNAL_REGISTERS_OFFSET = 40,
    SIGNAL_WORDS = 17
};
#endif

/* A program's entry code often has no rows. A frame this close to the initial stack pointer counts
 * as the root. */
enum {
    ENTRY_FRAME_BYTES = 96
};

WALK_INLINE __u64 walk_word_bytes(const struct walk *walk)
{
    return walk->registers.is_32_bit ? 4 : 8;
}

/* Reads a word of the program's own size from the stack. */
WALK_INLINE bool walk_read_word(struct walk *walk, __u64 address, __u64 *out)
{
    __u64 half = walk->registers.is_32_bit ? address & 4 : 0;

    if (!walk_read_stack(walk, address - half, out))
        return false;
    if (walk->registers.is_32_bit)
        *out = (__u32)(*out >> 8 * half);
    return true;
}

/* i386's sigcontext has edi, esi, ebp, esp, ebx, edx, ecx, eax, two codes, and then eip. */
WALK_INLINE int walk_leave_signal_32(struct walk *walk, const struct unwind_rule *rule)
{
    enum {
        EIP = 10
    };
    struct walk_registers *registers = &walk->registers;
    __u64 eip_at = registers->r[WALK_SP] + rule->cfa_offset;
    __u32 *saved = (__u32 *)walk->buffer;

    if (!walk_read_word(walk, eip_at, &registers->pc) ||
        !walk_read(walk, eip_at - EIP * sizeof(*saved), saved, EIP * sizeof(*saved)))
        return WALK_INCOMPLETE;
    registers->r[5] = saved[0];
    registers->r[4] = saved[1];
    registers->r[6] = saved[2];
    registers->r[7] = saved[3];
    registers->r[3] = saved[4];
    registers->r[1] = saved[5];
    registers->r[2] = saved[6];
    registers->r[0] = saved[7];
    registers->interrupted = true;
    return WALK_CONTINUE;
}

WALK_INLINE int walk_leave_signal(struct walk *walk)
{
    struct walk_registers *registers = &walk->registers;
    __u64 context = registers->r[WALK_SP] + SIGNAL_REGISTERS_OFFSET;
    __u64 *saved = walk->buffer;

    if (!walk_read_stack(walk, context + 8ULL * (SIGNAL_WORDS - 1), &registers->pc) ||
        !walk_read(walk, context, saved, 8 * (SIGNAL_WORDS - 1)))
        return WALK_INCOMPLETE;
#ifdef WALK_ARM64
    __builtin_memcpy(registers->r, saved, sizeof(registers->r));
#else
    __builtin_memcpy(&registers->r[8], saved, 8 * sizeof(*saved));
    registers->r[0] = saved[13];
    registers->r[1] = saved[12];
    registers->r[2] = saved[14];
    registers->r[3] = saved[11];
    registers->r[4] = saved[9];
    registers->r[5] = saved[8];
    registers->r[6] = saved[10];
    registers->r[7] = saved[15];
#endif
    registers->interrupted = true;
    registers->sp_is_low = false;
    return WALK_CONTINUE;
}

/* Follows the frame pointer where there is no rule. The register may hold anything, so it is
 * trusted only if it points a short way up the stack. */
WALK_INLINE int walk_without_rule(struct walk *walk)
{
    enum {
        MAX_FRAME_BYTES = 1 << 20
    };
    __u64 sp = walk->registers.r[WALK_SP];

    if (walk->registers.stack_start - sp <= ENTRY_FRAME_BYTES)
        return WALK_COMPLETE;
    if (walk->registers.r[WALK_FP] - sp > MAX_FRAME_BYTES)
        return WALK_INCOMPLETE;
    walk->registers.guessed = true;
    if (!walk->registers.is_32_bit)
        return walk_return_by_frame_pointer(walk);

    __u64 record = walk->registers.r[WALK_FP];
    __u64 *saved = walk->buffer;

    if (!walk_read_word(walk, record, &saved[0]) || !walk_read_word(walk, record + 4, &saved[1]))
        return WALK_INCOMPLETE;
    return walk_return(walk, saved[1], record + 8, saved[0]);
}

/* For a return address that no call can have left. A fiber begins with one: 0, or the start of a
 * function that ends it. After a wrong step any word can look like that, so every step so far must
 * have been certain, and the stack aligned as for a call. */
WALK_INLINE int walk_end_without_caller(const struct walk *walk, __u64 cfa)
{
    return walk->registers.guessed || cfa % 16 ? WALK_INCOMPLETE : WALK_COMPLETE;
}

WALK_INLINE __u64 walk_register(const struct walk *walk, __u8 number)
{
    return walk->registers.r[number & (WALK_REGISTERS - 1)];
}

/* Returns 0 if the CFA cannot be read. */
WALK_INLINE __u64 walk_cfa(struct walk *walk, const struct unwind_rule *rule)
{
    __u64 cfa = walk_register(walk, rule->cfa_register) + rule->cfa_offset;

#ifdef WALK_ARM64
    /* x29 points at the place where the function saved its caller's. */
    if (walk->registers.sp_is_low && rule->kind == UNWIND_OFFSET && rule->fp_offset)
        return walk->registers.r[WALK_FP] - rule->fp_offset;
#endif
    if (rule->kind == UNWIND_OFFSET || rule->kind >= UNWIND_GO_SWITCH)
        return cfa;
    if (rule->kind == UNWIND_PLT)
        return (walk->registers.pc & 15) >= rule->operand ? cfa + walk_word_bytes(walk) : cfa;
    if (rule->kind == UNWIND_INDEXED)
        cfa += 8 * walk_register(walk, rule->operand);
    return walk_read_word(walk, cfa, &cfa) ? cfa + rule->cfa_addend : 0;
}

WALK_INLINE int walk_by_cfa(struct walk *walk, const struct unwind_rule *rule)
{
    struct walk_registers *registers = &walk->registers;
    __u64 cfa = walk_cfa(walk, rule);
    __u64 fp = registers->r[WALK_FP];
    __u64 pc;

    /* Entry code that is compiled as a function takes `argc` for its return address. */
    if (cfa && rule->ra_offset && cfa + rule->ra_offset == registers->stack_start)
        return WALK_COMPLETE;
    if (rule->flags & UNWIND_RA_IN_REGISTER) {
        if (!registers->interrupted || cfa < registers->r[WALK_SP])
            return WALK_INCOMPLETE;
        pc = walk_register(walk, rule->operand);
    } else if (cfa <= registers->r[WALK_SP] || !walk_read_word(walk, cfa + rule->ra_offset, &pc)) {
        return WALK_INCOMPLETE;
    }
    registers->guessed |= rule->flags & UNWIND_INFERRED;
    /* Assembly often claims the rule of a function's entry for all of its code. */
    if (!pc)
        return cfa - registers->r[WALK_SP] > 8 ? walk_end_without_caller(walk, cfa)
                                               : WALK_INCOMPLETE;

    bool from_fp = rule->flags & UNWIND_FP_FROM_FP;

    if ((rule->fp_offset || from_fp) &&
        !walk_read_word(walk, (from_fp ? fp : cfa) + rule->fp_offset, &fp))
        return WALK_INCOMPLETE;
    if (rule->bx_offset && !walk_read_word(walk, cfa + rule->bx_offset, &registers->r[WALK_BX]))
        return WALK_INCOMPLETE;
    return walk_return(walk, pc, cfa, fp);
}

WALK_INLINE int walk_native_step(struct walk *walk, const struct unwind_rule *rule)
{
    if (walk->registers.r[WALK_SP] == walk->registers.stack_start)
        return WALK_COMPLETE;
#ifndef WALK_ARM64
    if ((rule->flags & UNWIND_AFTER_CLONE) && walk->registers.interrupted &&
        !walk->registers.r[WALK_AX])
        return WALK_COMPLETE;
#endif

    bool is_go = rule->kind >= UNWIND_GO_SWITCH && rule->kind <= UNWIND_GO_CALLBACK;
    int result = is_go ? walk_go_step(walk, rule) : WALK_NATIVE;

    if (result != WALK_NATIVE)
        return result;
    if (is_go || (rule->kind >= UNWIND_OFFSET && rule->kind <= UNWIND_PLT))
        return walk_by_cfa(walk, rule);
    switch (rule->kind) {
    case UNWIND_NONE:
        return walk_without_rule(walk);
    case UNWIND_STOP:
        return WALK_COMPLETE;
    case UNWIND_SIGNAL:
        return walk->registers.is_32_bit ? walk_leave_signal_32(walk, rule)
                                         : walk_leave_signal(walk);
    case UNWIND_FRAME_POINTER:
        return walk_return_by_frame_pointer(walk);
    default:
        return WALK_INCOMPLETE;
    }
}
