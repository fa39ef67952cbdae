/* A code object's tables from bytecode to source lines, and to exception handlers. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction `offset_bytes` into the bytecode, or 0 if it has none. */
uint32_t cpython_line_at(unsigned minor, struct cursor table, uint32_t first_line,
                         uint32_t offset_bytes);

/* From 3.11: how many slots of the value stack outlast an exception at that instruction, by the
 * code's exception table. They hold the `__exit__` of each `with` block that it is in. */
uint32_t cpython_handler_depth(struct cursor table, uint32_t offset_bytes);
