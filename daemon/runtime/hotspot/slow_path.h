/* Finds the method in which compiled code allocates. The JIT describes no call of the allocation
 * probe, but it does describe the call that the same allocation makes when its thread's buffer is
 * full. Only x86-64 code is recognised. */
#pragma once

#include <glib.h>

#include "base/cursor.h"

/* Where an allocation goes on with and without room in the buffer, as offsets in the code. */
struct allocation_paths {
    uint32_t fast;
    uint32_t slow;
};

/* Returns an array of struct allocation_paths. `buffer_end` is where a JavaThread keeps the end of
 * its buffer. */
GArray *slow_paths_list(struct cursor code, uint32_t buffer_end);

/* The slow path of the allocation whose fast path holds `offset`, or else `offset` itself. */
uint64_t slow_paths_find(const GArray *paths, uint64_t offset);
