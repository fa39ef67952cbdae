/* Turns libdw's call frame information into the rules that the stack walker follows. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

#include "bpf/walk/rows.h"

/* DWARF register numbers, and what else differs between the architectures. */
struct machine {
    uint16_t id; /* e_machine */
    uint8_t sp, fp, bx;
    struct unwind_rule at_entry; /* holds at a function's first instruction */
    const char *sigreturn;       /* the code of a signal's trampoline */
    size_t sigreturn_bytes;
    const uint8_t *walker_numbers; /* of its first 8 registers, where they are not DWARF's */
};

/* NULL for a machine that the walker does not know. */
const struct machine *machine_find(uint16_t id);

struct unwind_rule cfi_rule(const struct machine *machine, Dwarf_Frame *frame);
