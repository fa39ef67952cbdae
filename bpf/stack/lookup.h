/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* BPF's side of a walk: the maps of tables.h, their lookups, and reads of the stack. */
#pragma once

#include "bpf/walk/walk.h"

/* The host sets the sizes. Entries are allocated as they are added. */
#define WALK_TABLE(name, key_type, value_type)                                                     \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_HASH);                                                           \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __uint(max_entries, 1);                                                                    \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

struct runtime_data {
    __u64 words[WALK_RUNTIME_DATA_BYTES / 8];
};

WALK_TABLE(walk_ranges, struct range_key, struct range_part);
WALK_TABLE(walk_rows, struct row_part_key, struct row_part);
WALK_TABLE(walk_runtimes, struct runtime_key, struct runtime_data);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WALK_MAX_RULES);
    __type(key, __u32);
    __type(value, struct unwind_rule);
} walk_rules SEC(".maps");

enum {
    STACK_PAGE_BYTES = 4096
};

WALK_INLINE const void *walk_runtime_data(struct walk *walk, enum walk_runtime runtime)
{
    struct runtime_key key = {walk->lookup.process, runtime};

    /* Before Linux 6.8 a global function is verified even if it is never called. */
    return walk_runtime_is_on(runtime) ? bpf_map_lookup_elem(&walk_runtimes, &key) : NULL;
}

/* Reads a window of the stack in one call, for walk_read_stack(). The window starts a little under
 * `address`, where a frame's saved registers lie, and stays within the page, since the next may not
 * be mapped. */
WALK_FUNCTION int walk_move_window(struct walk *walk, __u64 address)
{
    enum {
        BEHIND_BYTES = 56
    };
    __u64 in_page = address & (STACK_PAGE_BYTES - 1);
    __u64 start = address - (in_page < BEHIND_BYTES ? in_page : BEHIND_BYTES);
    __u64 size = STACK_PAGE_BYTES - (start & (STACK_PAGE_BYTES - 1));

    if (!walk)
        return false;
    barrier_var(size);
    if (size > WALK_WINDOW_BYTES)
        size = WALK_WINDOW_BYTES;

    bool readable = bpf_probe_read_user(walk->lookup.window, size, (const void *)start) == 0;

    walk->lookup.window_start = start;
    walk->lookup.window_bytes = readable ? size : 0;
    return readable;
}

WALK_INLINE bool walk_read_stack(struct walk *walk, __u64 address, __u64 *out)
{
    struct walk_lookup *lookup = &walk->lookup;

    if (address & 7)
        return false;
    if (address - lookup->window_start >= lookup->window_bytes && !walk_move_window(walk, address))
        return false;
    *out = lookup->window[((address - lookup->window_start) / 8) & (WALK_WINDOW_BYTES / 8 - 1)];
    return true;
}

/* Returns whether the address is in one of the process's ranges. */
WALK_FUNCTION int walk_find_range(struct walk *walk, __u64 address, struct code_range *out)
{
    if (!walk || !out)
        return false;

    struct range_key key = {walk->lookup.process, 0};
    const struct range_part *part = NULL;

    for (int i = 0; i < RANGE_MAX_PARTS; i++) {
        key.part = i;
        part = bpf_map_lookup_elem(&walk_ranges, &key);
        if (!part || part->generation != walk->lookup.generation)
            return false;
        if (address < part->limit)
            break;
    }
    for (int i = 0; i < RANGES_PER_PART; i++) {
        if (address < part->ranges[i].end) {
            *out = part->ranges[i];
            return address >= out->start;
        }
    }
    return false;
}

/* Returns the index of the last row at or before `offset`. It has no branch on the data, which
 * would send the verifier down every path of the search. */
WALK_INLINE __u32 walk_search_rows(const struct row_part *part, __u32 offset)
{
    __u64 low = 0;

#pragma unroll
    for (__u32 count = ROWS_PER_PART; count > 1; count -= count / 2) {
        __u64 above = (__u64)offset - part->offsets[low + count / 2];

        barrier_var(above);
        above = (above >> 63) ^ 1;
        barrier_var(above);
        low += above * (count / 2);
    }
    return low;
}

/* Returns whether the page's rows are loaded. */
WALK_FUNCTION int walk_find_rule(__u32 table, __u32 address, struct unwind_rule *out)
{
    struct row_part_key key = {table, address >> ROW_PAGE_SHIFT, 0};
    __u32 offset = address & ((1 << ROW_PAGE_SHIFT) - 1);
    const struct row_part *part = NULL;

    for (int i = 0; i < ROW_MAX_PARTS; i++) {
        key.part = i;
        part = bpf_map_lookup_elem(&walk_rows, &key);
        if (!part)
            return false;
        if (offset < part->limit)
            break;
    }
    if (offset >= part->limit)
        return false;

    __u32 index = part->rules[walk_search_rows(part, offset)];
    const struct unwind_rule *rule = bpf_map_lookup_elem(&walk_rules, &index);

    if (!rule || !out)
        return false;
    *out = *rule;
    return true;
}

WALK_FUNCTION int walk_fill_cache(struct walk *walk, __u64 address, struct walk_cache_entry *entry)
{
    struct code_range range = {0};
    struct unwind_rule rule = {0};

    if (!walk || !entry || !walk_find_range(walk, address, &range))
        return false;

    __u64 in_file = address - range.bias;

    if (range.table && in_file >> 32 == 0 && !walk_find_rule(range.table, in_file, &rule))
        return false;
    entry->address = address;
    entry->generation = walk->lookup.generation;
    entry->code.rule = rule;
    entry->code.runtime = range.runtime;
    entry->code.in_file = range.table != 0;
    return true;
}

/* Returns NULL if the host has not loaded what the address needs. */
WALK_INLINE const struct walk_code *walk_find_code(struct walk *walk, __u64 address)
{
    __u64 hash = (address + walk->lookup.generation) * 0x9e3779b97f4a7c15ULL;
    struct walk_cache_entry *entry = &walk->lookup.cache[hash >> (64 - WALK_CACHE_BITS)];

    if (entry->address == address && entry->generation == walk->lookup.generation)
        return &entry->code;
    return walk_fill_cache(walk, address, entry) ? &entry->code : NULL;
}
