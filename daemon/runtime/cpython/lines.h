/* A code object's table from bytecode to source lines. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction `offset_bytes` into the bytecode, or 0 if it has none. */
uint32_t cpython_line_at(unsigned minor, struct cursor table, uint32_t first_line,
                         uint32_t offset_bytes);
