/* Which dictionary entries are in use, in bounded memory. IDs share a bit when there are more of
 * them than bits, so a mark may be false but is never missed; each set shares them differently. */
#pragma once

#include "store/series.h"

/* The first three are those of enum cell_role. */
enum dictionary_table {
    TABLE_PROCESSES,
    TABLE_NAMES,
    TABLE_STACKS,
    TABLE_FRAMES,
    TABLE_COUNT
};

/* The columns of `processes` from this one on are names. */
enum {
    PROCESS_FIRST_NAME = 7
};

struct marks {
    uint64_t sizes[TABLE_COUNT];
    uint8_t *bits[TABLE_COUNT];
};

struct marks *marks_new(const uint64_t last_ids[TABLE_COUNT]);
void marks_free(struct marks *marks);

/* Does nothing if `marks` is NULL. */
void marks_set(struct marks *marks, enum dictionary_table table, uint64_t id);
bool marks_has(const struct marks *marks, enum dictionary_table table, uint64_t id);

/* Marks all that a row refers to. */
void marks_set_row(struct marks *marks, const struct series *series, const struct row *row);
