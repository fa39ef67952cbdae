/* Names the addresses of a profile that has no symbols, by the file that was mapped there. */
#pragma once

#include "profile/profile.h"

struct address_map;

struct address_map *address_map_new(void);
void address_map_free(struct address_map *map);
typedef struct address_map AddressMap;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressMap, address_map_free)

void address_map_add(struct address_map *map, uint64_t start, uint64_t end, uint64_t offset,
                     const char *path);

/* Adds a line of /proc/self/maps, or a `start-end: path`. Ignores any other. */
void address_map_add_line(struct address_map *map, const char *line);

/* Interns a frame such as `libfoo.so+0x1a20`. Add all mappings first. */
uint32_t address_map_intern(struct address_map *map, struct profile *profile, uint64_t address);
