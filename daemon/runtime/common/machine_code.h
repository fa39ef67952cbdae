/* Decodes a function of another process, to find what a stripped file no longer names: the
 * variables that it reads, and the functions that it calls. Instructions come in the order of their
 * addresses. Registers that are loaded from known places are followed, with the process's present
 * values, so a result is a candidate which the caller must check. For x86-64 only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "process/memory.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, /* conditional */
    INSTRUCTION_RETURN,
    INSTRUCTION_SHIFT_RIGHT,
};

struct instruction {
    uint64_t address;
    uint64_t target;  /* of a call, jump or branch; 0 if unknown */
    uint64_t operand; /* the address of its operand in memory; 0 if unknown */
    int64_t immediate;
    int64_t stack_growth; /* from adding a constant to the stack pointer */
    enum instruction_kind kind;
    uint8_t operand_bytes; /* 0 if the address is only computed */
    bool is_indirect;
    bool is_thread_local; /* `operand` is an offset from the thread pointer */
};

struct machine_code {
    const struct process_memory *memory;
    uint64_t next; /* may be changed between instructions */
    uint64_t registers[16];
    uint64_t window_start;
    uint64_t window_bytes;
    uint8_t window[512];
};

static inline struct machine_code machine_code_at(const struct process_memory *memory,
                                                  uint64_t address)
{
    return (struct machine_code){.memory = memory, .next = address};
}

/* Returns false at bytes that cannot be read or decoded. */
bool machine_code_next(struct machine_code *code, struct instruction *out);

/* Offers `accept` the address of each operand in the first instructions of a function, and in those
 * of the functions that it calls or jumps to. Returns the first that is accepted, or 0. */
uint64_t machine_code_find(const struct process_memory *memory, uint64_t function,
                           bool (*accept)(uint64_t address, void *data), void *data);
