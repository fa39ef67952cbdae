/* Reads the pieces of memory that came with a sample, as bpf/walk/excerpts.h describes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "process/memory.h"

struct excerpts {
    const uint64_t *words;
    size_t word_count;
};

/* Reads from a piece that has all of the range, or else from `memory`, which may be NULL. */
bool excerpts_read(const struct excerpts *excerpts, const struct process_memory *memory,
                   uint64_t address, void *out, size_t size_bytes);
