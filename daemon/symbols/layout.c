/* Computes a mapping's load bias: the difference between a process's addresses and its file's. */
#include <elf.h>

#include "symbols/description.h"

/* A mapping starts at a page boundary, so it may begin with the end of other segments: lld starts
 * several in one page. The executable segment that it overlaps most is the one it was made for. */
bool file_layout_bias(const struct file_layout *layout, uint64_t start, uint64_t length_bytes,
                      uint64_t file_offset, uint64_t *bias)
{
    uint64_t best_bytes = 0;

    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct file_segment *segment = &layout->segments[i];
        const uint64_t from = MAX(segment->file_offset, file_offset);
        const uint64_t to =
            MIN(segment->file_offset + segment->file_bytes, file_offset + length_bytes);

        if (!(segment->flags & PF_X) || to <= from || to - from <= best_bytes)
            continue;
        best_bytes = to - from;
        *bias = (start - file_offset) - (segment->address - segment->file_offset);
    }
    return best_bytes > 0;
}

uint64_t file_layout_rows_base(const struct file_layout *layout)
{
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;

    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct file_segment *segment = &layout->segments[i];

        if (!(segment->flags & PF_X))
            continue;
        start = MIN(start, segment->address);
        end = MAX(end, segment->address + segment->file_bytes);
    }
    return end > UINT32_MAX ? start : 0;
}
