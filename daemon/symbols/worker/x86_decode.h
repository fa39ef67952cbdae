/* What each x86-64 instruction does to the stack and to the flow of control. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum x86_effect {
    X86_PLAIN,
    X86_PADDING,
    X86_PUSH_FP,
    X86_POP_FP,
    X86_PUSH_BX,
    X86_POP_BX,
    X86_SET_FP,   /* mov %rsp, %rbp */
    X86_CLEAR_FP, /* xor %ebp, %ebp */
    X86_LEAVE,
    X86_LOSE_SP, /* sets the stack pointer to a value known only at run time */
    X86_CALL,
    X86_BRANCH,
    /* Control does not pass from these to the next instruction. */
    X86_JUMP,
    X86_DISPATCH, /* an indirect jump */
    X86_RETURN,
    X86_TRAP,
};

enum {
    X86_NO_TARGET = -1
};

struct x86_instruction {
    uint32_t offset;
    int32_t pushed_bytes;
    int32_t target; /* the index of the instruction that it calls or jumps to */
    uint8_t effect; /* enum x86_effect */
    bool is_entry;  /* something calls it, or it begins a frame record */
};

/* Decodes from the first byte to the last. A byte that begins no instruction is a trap. */
GArray *x86_decode(const uint8_t *code, size_t size_bytes);
