/* One process's sampled blocks with their stacks, until a census shows that they were freed. */
#pragma once

#include "collect/memory/block_census.h"
#include "collect/memory/inuse_reading.h"

struct block_table;

struct block_table *block_table_new(struct stack_table *stacks);
void block_table_free(struct block_table *table);

/* `id` is the one in BPF's map. */
void block_table_add(struct block_table *table, uint64_t id, const struct store_sample *sample);

/* Drops the blocks that are not in the census. If too many are left it gives up a random part,
 * whose weight the others take, and returns their number. */
size_t block_table_sweep(struct block_table *table, struct block_census *census);

/* Whether it holds so many that it should be swept now. */
bool block_table_is_crowded(const struct block_table *table);

void block_table_read(const struct block_table *table, struct inuse_reading *reading);

/* The same for blocks that were followed until `end_ns` only. Each gets a label with its age then,
 * and the youngest, which have had no chance to be freed, go under a marker. */
void block_table_read_survivors(const struct block_table *table, uint64_t end_ns,
                                struct inuse_reading *reading);
