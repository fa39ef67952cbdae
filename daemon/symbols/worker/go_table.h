/* Go's pclntab, from Go 1.18 on: names, lines, inlining and frame sizes, which survive stripping.
 * The layouts are those of the runtime's symtab.go and runtime2.go. */
#pragma once

#include "base/cursor.h"
#include "symbols/worker/elf_file.h"
#include "symbols/worker/naming.h"

struct go_table {
    struct cursor bytes;
    struct cursor function_data; /* holds the inlining trees; empty if not found */
    uint64_t text;
    uint64_t function_count;
    uint64_t names, units, files, steps, functions; /* offsets in `bytes` */
    uint8_t instruction_bytes;
    uint8_t word_bytes;
    bool has_start_lines;   /* Go 1.20 and later */
    bool is_unknown_format; /* newer than 1.20's, and read as that */
};

struct go_function {
    const char *name;
    uint64_t start, end;
    uint32_t frame_sizes, files, lines, inlinings; /* for go_steps_begin() */
    uint32_t inline_tree;
    uint32_t unit;
    uint32_t first_line;
    bool switches_stack;
};

/* A walk over one of a function's tables: `value` holds from `start` up to `end`. */
struct go_steps {
    struct cursor cursor;
    uint64_t start, end, limit;
    int32_t value;
    uint8_t instruction_bytes;
    bool begun;
};

bool go_table_parse(const void *bytes, size_t size_bytes, struct go_table *out);

/* The table points into `elf`. One in an unknown format is used only if it makes sense. */
bool go_table_open(Elf *elf, struct go_table *out);

bool go_table_function(const struct go_table *table, size_t index, struct go_function *out);

struct go_steps go_steps_begin(const struct go_table *table, const struct go_function *function,
                               uint32_t which);
bool go_steps_next(struct go_steps *steps);

bool go_table_name(const struct go_table *table, uint64_t address, struct naming *out);
