/* A source map, after the place of one function. */
#include "base/cleanup.h"
#include "base/cursor.h"
#include "symbols/worker/source_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    const uint32_t line = cursor_u8(&input) % 4;
    const uint32_t column = cursor_u8(&input) % 64;
    const size_t name_length = cursor_u8(&input) % 4;
    AUTO_FD fd = sealed_memory_new(data + input.position, cursor_remaining(&input));
    struct source_map *map = source_map_read(fd);
    struct naming naming = {0};

    source_map_name(map, source_map_address(line, column, name_length), &naming);
    g_assert(naming.count == 0 || (naming.count == 1 && naming.levels[0].place));
    naming_clear(&naming);
    source_map_free(map);
    return 0;
}
