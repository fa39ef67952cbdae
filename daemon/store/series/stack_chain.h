/* The rows of the table `stacks`.
 *
 * Stacks form a tree, in which a node is its parent and one more frame. A new stack usually adds
 * several nodes, with consecutive IDs. They are stored as one row, a chain, under the ID of the
 * last: that is smaller and quicker than a row and an index entry for each.
 *
 * A node is in the first row whose ID is not below its own. A node that is the whole stack of a
 * sample always ends a row, so that SQL can join on it; such a row may repeat a part of another. */
#pragma once

#include "store/file/sql.h"

enum {
    STACK_CHAIN_MAX_NODES = 32
};

struct stack_chain {
    uint64_t first; /* these two are the IDs of nodes; 0 in a chain that was not found */
    uint64_t last;
    uint64_t parent; /* of the first node, and below it */
    uint64_t frames[STACK_CHAIN_MAX_NODES];
};

#define STACK_CHAIN_COLUMNS "id, parent, frame, callees"

/* Reads the current row of a `SELECT STACK_CHAIN_COLUMNS`, which may be damaged. An impossible one
 * is read as its last node alone, without a parent or a frame. */
void stack_chain_read(sqlite3_stmt *statement, struct stack_chain *chain);

/* Returns the column `callees`, for g_free(), or NULL for a chain of one node. */
char *stack_chain_callees(const struct stack_chain *chain);

static inline bool stack_chain_has(const struct stack_chain *chain, uint64_t node)
{
    return node >= chain->first && node <= chain->last;
}

static inline uint64_t stack_chain_parent(const struct stack_chain *chain, uint64_t node)
{
    return node == chain->first ? chain->parent : node - 1;
}

static inline uint64_t stack_chain_frame(const struct stack_chain *chain, uint64_t node)
{
    return chain->frames[node - chain->first];
}
