/* The source map that lies beside one script, as SCRIPT.map. */
#pragma once

#include "symbols/symbolizer.h"

struct script_map;

/* Returns NULL if there is none that can be trusted for this process. */
struct script_map *script_map_open(struct symbolizer *symbolizer, const struct jit_source *source,
                                   const char *script);
void script_map_free(struct script_map *map);

/* As jit_map_original(). */
bool script_map_original(struct script_map *map, struct frame *frame);
