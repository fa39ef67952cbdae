/* Finds the method that has an address, in a JIT's heap or in a ReadyToRun image. */
#pragma once

#include "runtime/coreclr/layout.h"

enum coreclr_code_kind {
    CORECLR_CODE_UNKNOWN,
    CORECLR_CODE_STUB,
    CORECLR_CODE_METHOD,
};

struct coreclr_code {
    enum coreclr_code_kind kind;
    uint64_t start;
    uint64_t method; /* its MethodDesc */
};

struct coreclr_code coreclr_find_code(const struct coreclr_reader *clr, uint64_t address);

/* The words from the stack pointer to the end of the return address, for a method that is about to
 * run the instruction at `pc`. Returns 0 if it has a frame record then. */
unsigned coreclr_frame_words(const struct process_memory *memory, uint64_t start, uint64_t pc);
