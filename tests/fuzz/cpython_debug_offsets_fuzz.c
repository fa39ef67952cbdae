/* The table of offsets, and the excerpts of a sample, both of which a profiled process controls. */
#include <glib.h>
#include <string.h>

#include "runtime/common/excerpts.h"
#include "runtime/cpython/debug_offsets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t words[CPYTHON_DEBUG_WORDS] = {0};
    g_autofree uint64_t *pieces = g_memdup2(data, size);
    struct cpython_layout layout;
    uint8_t out[64];

    memcpy(words, data, MIN(size, sizeof(words)));
    excerpts_read(&(struct excerpts){pieces, size / 8}, NULL, (uint16_t)words[1], out,
                  size % sizeof(out));
    memcpy(words, "xdebugpy", sizeof(words[0]));
    cpython_debug_offsets_parse(words, &layout);
    return 0;
}
