/* Reads single values from another process's memory. A failed read gives 0, which is no valid
 * pointer, tag or length, so a chain of reads needs only one check, at its end. */
#pragma once

#include "process/memory.h"

static inline uint64_t peek_bytes(const struct process_memory *memory, uint64_t address,
                                  size_t size_bytes)
{
    uint64_t value = 0;

    return process_memory_read(memory, address, &value, size_bytes) ? 0 : value;
}

static inline uint64_t peek_word(const struct process_memory *memory, uint64_t address)
{
    return peek_bytes(memory, address, sizeof(uint64_t));
}

static inline int32_t peek_int(const struct process_memory *memory, uint64_t address)
{
    return (int32_t)peek_bytes(memory, address, sizeof(int32_t));
}
