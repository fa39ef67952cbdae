/* Decodes HotSpot's compressed tables from copies of them: source lines, and which inlined methods
 * each piece of compiled code stands for. Bad bytes give a shorter table, never a wrong read. */
#pragma once

#include <glib.h>

#include "base/cursor.h"

/* `bytes` may be NULL, for a table that could not be read. */
struct cursor stream_over(GBytes *bytes);

/* HotSpot's UNSIGNED5. From JDK 20 each byte is one higher, so that none is zero. */
uint32_t stream_unsigned(struct cursor *cursor, bool avoids_zero_bytes);

struct line_entry {
    uint32_t bytecode_index;
    uint32_t line;
};

/* Returns an array of struct line_entry, in the class file's order. */
GArray *line_table_decode(struct cursor table, bool avoids_zero_bytes);

/* Returns 0 for an empty table. */
uint32_t line_table_find(const GArray *lines, uint32_t bytecode_index);

enum {
    SCOPE_MAX_DEPTH = 128,
    SCOPE_NONE = UINT32_MAX
};

/* A place in a method. It comes after its caller in the table. */
struct code_scope {
    uint32_t caller;       /* a scope's index, or SCOPE_NONE in the method that was compiled */
    uint32_t method_index; /* in the nmethod's metadata, from 1 */
    uint16_t bytecode_index;
    uint16_t depth; /* how many callers it has: under SCOPE_MAX_DEPTH */
};

/* The code up to `end_offset`, from the site before, belongs to `scope`. */
struct code_site {
    uint32_t end_offset;
    uint32_t scope;
};

struct scope_table {
    GArray *sites; /* in rising order */
    GArray *scopes;
};

struct scope_source {
    struct cursor descriptors; /* an array of PcDesc */
    struct cursor scopes;
    size_t descriptor_bytes;
    size_t pc_field;
    size_t scope_field;
    bool avoids_zero_bytes;
};

struct scope_table scope_table_decode(const struct scope_source *source);
void scope_table_clear(struct scope_table *table);

/* The innermost scope of the first site that ends at or after `offset`, or SCOPE_NONE. */
uint32_t scope_table_find(const struct scope_table *table, uint64_t offset);

/* Whether a site ends at just this offset. */
bool scope_table_describes(const struct scope_table *table, uint64_t offset);

/* Fills `chain` with `scope` and its callers, outermost first, and returns how many they are. */
size_t scope_table_chain(const struct scope_table *table, uint32_t scope,
                         const struct code_scope *chain[SCOPE_MAX_DEPTH]);
