/* Records which dictionary entries are in use, for garbage collection. To bound its memory, IDs
 * share a bit when there are more IDs than bits. An unused entry may then look used, but never the
 * reverse, and the next collection pairs the IDs differently. */
#pragma once

#include "store/series/series.h"

/* The first three are those of enum cell_role. */
enum dictionary_table {
    TABLE_PROCESSES,
    TABLE_NAMES,
    TABLE_STACKS,
    TABLE_FRAMES,
    TABLE_COUNT
};

/* The columns of `processes` that are names. */
enum {
    PROCESS_FIRST_NAME = 7,
    PROCESS_LAST_NAME = 14,
    PROCESS_ROLE = 16
};

struct gc_bitmap {
    uint64_t sizes[TABLE_COUNT];
    uint8_t *bits[TABLE_COUNT];
};

struct gc_bitmap *gc_bitmap_new(const uint64_t last_ids[TABLE_COUNT]);
void gc_bitmap_free(struct gc_bitmap *bitmap);

/* Does nothing if `bitmap` is NULL. */
void gc_bitmap_set(struct gc_bitmap *bitmap, enum dictionary_table table, uint64_t id);
bool gc_bitmap_has(const struct gc_bitmap *bitmap, enum dictionary_table table, uint64_t id);

/* Marks all that a row refers to. */
void gc_bitmap_set_row(struct gc_bitmap *bitmap, const struct series *series,
                       const struct row *row);
