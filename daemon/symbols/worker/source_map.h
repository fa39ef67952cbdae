/* Reads a source map, as ECMA-426 defines it, and finds where a function of the generated script
 * came from. Index maps, which have `sections`, are not read. */
#pragma once

#include "symbols/worker/naming.h"

struct source_map;

/* Never fails: a file that is no source map, or is too large, maps nothing. */
struct source_map *source_map_read(int fd);
void source_map_free(struct source_map *map);

/* `address` is from source_map_address(). Gives one level, or none if the place is not mapped. Its
 * name is empty unless the map has one, and its `line` is the original column. */
void source_map_name(const struct source_map *map, uint64_t address, struct naming *out);
