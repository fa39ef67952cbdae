/* Searches a sample's few pieces in order. */
#include "runtime/common/excerpts.h"

#include <string.h>

#include "bpf/walk/excerpts.h"

bool excerpts_read(const struct excerpts *excerpts, const struct process_memory *memory,
                   uint64_t address, void *out, size_t size_bytes)
{
    for (size_t at = 0; at < excerpts->word_count;) {
        uint64_t piece_bytes = excerpts->words[at] >> EXCERPT_SIZE_SHIFT;
        uint64_t offset = address - excerpts->words[at] % (UINT64_C(1) << EXCERPT_SIZE_SHIFT);
        const uint8_t *bytes = (const uint8_t *)&excerpts->words[at + 1];

        at += 1 + (piece_bytes + 7) / 8;
        if (at <= excerpts->word_count && offset <= piece_bytes &&
            size_bytes <= piece_bytes - offset) {
            memcpy(out, bytes + offset, size_bytes);
            return true;
        }
    }
    return memory && process_memory_read(memory, address, out, size_bytes) == 0;
}
