/* Keeps the stacks of live memory, for all processes. Each is kept once, for as long as it is used.
 */
#pragma once

#include "store/writer.h"

struct held_stack {
    uint64_t hash;
    uint32_t references;
    uint32_t depth;
    const struct frame *frames[];
};

struct stack_table;

struct stack_table *stack_table_new(void);
/* Release every stack first. */
void stack_table_free(struct stack_table *table);

/* Returns a reference. When the table is full, a new stack becomes FRAME_NAME_NOT_KEPT. */
struct held_stack *stack_table_hold(struct stack_table *table, struct store_stack stack);

/* The same for a marker and, unless `type` is NULL, a type inside it. */
struct held_stack *stack_table_hold_marker(struct stack_table *table, const char *marker,
                                           const char *type);

void stack_table_release(struct stack_table *table, struct held_stack *stack);

/* How many stacks have found no room. */
uint64_t stack_table_overflows(const struct stack_table *table);

static inline struct store_stack held_stack_frames(const struct held_stack *stack)
{
    return (struct store_stack){stack->frames, stack->depth};
}
