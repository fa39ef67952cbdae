/* A code object's line table comes from memory that the interpreter's user controls. */
#include <glib.h>

#include "runtime/cpython/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint32_t first_line = cursor_u32(&input);
    uint32_t offset_bytes = cursor_u32(&input);
    size_t table_bytes = cursor_remaining(&input);
    struct cursor table = cursor_over(cursor_bytes(&input, table_bytes), table_bytes);

    /* One version for each format. */
    for (unsigned minor = 9; minor <= 11; minor++) {
        uint32_t line = cpython_line_at(minor, table, first_line, offset_bytes);
        uint32_t next = cpython_line_at(minor, table, first_line + 1, offset_bytes);

        /* Lines count from the first, unless the instruction has none. */
        g_assert(next == line + 1 || (!line && !next));
    }
    cpython_handler_depth(table, offset_bytes);
    return 0;
}
