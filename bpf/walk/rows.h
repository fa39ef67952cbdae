/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Unwind rows: for each range of a file's code, how to find the caller. The symbol worker makes
 * them from .eh_frame and Go's tables, and native.h follows them.
 *
 * The CFA (canonical frame address) is the caller's stack pointer. Registers have their DWARF
 * numbers, and those of a 32-bit x86 program the numbers of x86-64's. */
#pragma once

#include <linux/types.h>

enum unwind_kind {
    UNWIND_NONE,          /* a gap between functions, or code without rows: try the frame pointer */
    UNWIND_STOP,          /* the root of a stack: the return address is undefined, or Go's goexit */
    UNWIND_OFFSET,        /* CFA = cfa_register + cfa_offset */
    UNWIND_DEREF,         /* CFA = *(cfa_register + cfa_offset) + cfa_addend */
    UNWIND_INDEXED,       /* CFA = *(cfa_register + cfa_offset + 8 * operand's register) + addend */
    UNWIND_PLT,           /* as UNWIND_OFFSET, plus a word if (pc & 15) >= operand */
    UNWIND_SIGNAL,        /* a signal's trampoline: the kernel's frame is at the stack pointer */
    UNWIND_FRAME_POINTER, /* known to keep a frame record, which may lead to another stack */
    UNWIND_GO_SWITCH,     /* as UNWIND_OFFSET, but it may have moved to Go's system stack */
    UNWIND_GO_GROW,       /* the same, for a function that saves the state of its caller */
    UNWIND_GO_CALLBACK,   /* a call from C, which moves back to the goroutine's stack */
    UNWIND_UNSUPPORTED,   /* a rule that this format cannot express: the stack ends incomplete */
    UNWIND_KIND_COUNT,
};

enum unwind_flags {
    /* The return address is in the register `operand`: an arm64 leaf, or vfork on x86-64. */
    UNWIND_RA_IN_REGISTER = 1 << 0,
    /* The caller's frame pointer is at fp + fp_offset, as in a frame that gcc realigns. */
    UNWIND_FP_FROM_FP = 1 << 1,
    /* Worked out from the instructions, since the file does not describe them. */
    UNWIND_INFERRED = 1 << 2,
    /* No call ends here, so a return address just after this was put on the stack by hand. */
    UNWIND_NO_CALL = 1 << 3,
    /* Just after the system call `clone`, which returns 0 in the new thread, on an empty stack. */
    UNWIND_AFTER_CLONE = 1 << 4,
};

/* Fields that a kind does not use are 0, so that equal rules have equal bytes. */
struct unwind_rule {
    __s32 cfa_offset;
    __s16 cfa_addend;
    __s16 ra_offset; /* the return address is at CFA + this: -8 on x86-64 */
    __s16 fp_offset; /* the caller's rbp or x29 is at CFA + this; 0 if unchanged */
    __s16 bx_offset; /* likewise rbx or x19, which the lazy binder uses for its CFA */
    __u8 kind;       /* enum unwind_kind */
    __u8 flags;      /* enum unwind_flags */
    __u8 cfa_register;
    __u8 operand;
};

/* A rule holds from its address up to the next row's. Addresses rise strictly, and the last row is
 * UNWIND_NONE. They are ELF addresses, less a base if the file is linked above 4 GiB. */
struct unwind_row {
    __u32 address;
    struct unwind_rule rule;
};
