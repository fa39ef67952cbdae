/* A map from addresses to a JIT's code ranges, in which later entries win. It holds the offset of
 * each name in the JIT's file, not the name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct code_map;

struct jit_range {
    uint64_t start, end;
    uint64_t name_offset; /* in the file; the ranges with the lowest are the first to be dropped */
};

struct code_map *code_map_new(size_t max_ranges);
void code_map_free(struct code_map *map);
void code_map_clear(struct code_map *map);
void code_map_add(struct code_map *map, struct jit_range range);

/* Valid until the next change. */
const struct jit_range *code_map_find(const struct code_map *map, uint64_t address);
