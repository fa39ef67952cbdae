/* One process's sampled faults on anonymous memory, for as long as their pages stay in memory or in
 * swap. That covers munmap, madvise and brk with no hook on any of them. */
#pragma once

#include "collect/memory/inuse_reading.h"

struct page_table;

/* What all processes' tables have in common. Zero all but `stacks`. */
struct page_tables {
    struct stack_table *stacks;
    size_t samples;
    uint64_t overflows; /* samples that were given up for lack of room */
};

struct page_table *page_table_new(struct page_tables *shared);
void page_table_free(struct page_table *table);

void page_table_add(struct page_table *table, uint64_t address, struct store_stack stack,
                    uint64_t weight_bytes);

/* Drops the samples whose pages have gone. A large table is checked a part at a time. */
void page_table_check(struct page_table *table, pid_t pid);

/* Adds `anonymous_bytes` in all, of which what no sample stands for is a marker. With 0 for an
 * unknown size, it adds the samples as they are. */
void page_table_read(const struct page_table *table, uint64_t anonymous_bytes,
                     struct inuse_reading *reading);
