/* What each x86-64 instruction does to the stack and to the flow of control. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum x86_effect {
    X86_PLAIN,
    X86_PADDING,
    X86_STORE,    /* of `operand` at rsp + displacement, or a push */
    X86_LOAD,     /* of `operand` from there, or a pop */
    X86_COPY_SP,  /* operand = rsp + displacement */
    X86_CLEAR_FP, /* xor %ebp, %ebp */
    /* These change the stack pointer by an amount that the instruction does not show. */
    X86_LEAVE,
    X86_SET_SP,  /* rsp = operand + displacement */
    X86_LOAD_SP, /* from rsp + displacement */
    X86_LOSE_SP, /* in any other way */
    X86_CALL,
    X86_BRANCH,
    /* Control does not pass from these to the next instruction. */
    X86_JUMP,
    X86_DISPATCH, /* an indirect jump */
    X86_RETURN,
    X86_TRAP,
};

/* Registers have their DWARF numbers. */
enum {
    X86_BX = 3,
    X86_FP = 6,
    X86_SP = 7,
    X86_NO_REGISTER = 16,
    X86_KEPT_BY_CALLS = 0xf0c8, /* a bit for each */
    X86_NO_TARGET = -1
};

struct x86_instruction {
    uint32_t offset;
    int32_t pushed_bytes;
    int32_t target;       /* the index of the instruction that it calls or jumps to */
    int32_t displacement; /* from the stack pointer before the instruction */
    uint16_t written;     /* a bit for each register */
    uint8_t effect;       /* enum x86_effect */
    uint8_t operand;      /* a register */
    bool is_entry;        /* something calls it, or it begins a frame record */
    bool is_pointed_at;   /* a `lea` takes its address */
};

static inline bool x86_replaces_sp(const struct x86_instruction *instruction)
{
    return instruction->effect >= X86_LEAVE && instruction->effect <= X86_LOSE_SP;
}

/* mov %rsp, %rbp */
static inline bool x86_sets_fp(const struct x86_instruction *instruction)
{
    return instruction->effect == X86_COPY_SP && instruction->operand == X86_FP &&
           instruction->displacement == 0;
}

/* Decodes from the first byte to the last. A byte that begins no instruction is a trap. */
GArray *x86_decode(const uint8_t *code, size_t size_bytes);
