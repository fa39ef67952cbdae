/* A copy of BPF's map of live blocks. Each process's table claims its blocks in it, and those that
 * none claims are removed from the map: their process has gone, or their stack was lost. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct block_census;

/* Returns NULL if the map cannot be read. */
struct block_census *block_census_take(int map_fd);

/* Returns whether the block with that ID is live. */
bool block_census_claim(struct block_census *census, uint64_t id);

/* Removes the unclaimed blocks from before `before_ns`, and frees the census. Returns whether any
 * block is left in the map. */
bool block_census_finish(struct block_census *census, uint64_t before_ns);
