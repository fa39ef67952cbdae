/* One process's live memory at one moment, added up by stack. A source fills it, and it is stored
 * as a whole. */
#pragma once

#include "collect/memory/stack_table.h"

struct inuse_reading {
    struct stack_table *stacks;
    GHashTable *rows;
};

void inuse_reading_init(struct inuse_reading *reading, struct stack_table *stacks);
void inuse_reading_clear(struct inuse_reading *reading);

/* `survived` is a constant, the value of the label of that name; or NULL. */
void inuse_reading_add(struct inuse_reading *reading, struct held_stack *stack,
                       const char *survived, double count, double bytes);

/* For a stack as stack_table_hold_marker() makes it. */
void inuse_reading_add_marker(struct inuse_reading *reading, const char *marker, const char *type,
                              double count, double bytes);

/* Stores the heaviest stacks as `pattern`, which has the thread, the time and the source. The rest
 * become one. */
void inuse_reading_store(const struct inuse_reading *reading, struct store_sample pattern,
                         size_t most_stacks, struct store_writer *writer);
