/* The bytes of a WebAssembly module. */
#include <string.h>

#include "runtime/v8/wasm_names.h"

static bool read_input(uint64_t offset, void *out, size_t size_bytes, void *data)
{
    memcpy(out, (const uint8_t *)data + offset, size_bytes);
    return true;
}

static void check_name(void *index, void *name, void *data)
{
    g_assert(g_utf8_validate(name, -1, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t kept_bytes;
    g_autoptr(GHashTable) names = wasm_names_read(size, read_input, (void *)data, &kept_bytes);

    g_hash_table_foreach(names, check_name, NULL);
    return 0;
}
