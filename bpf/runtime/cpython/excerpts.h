/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies into a sample what names a frame of CPython's: its code object, name, file and lines. */
#pragma once

#include "bpf/runtime/cpython/walker.h"
#include "bpf/walk/excerpts.h"

WALK_INLINE void cpython_excerpt_string(struct walk *walk, const struct cpython_layout *layout,
                                        __u64 string)
{
    __u64 body = string + layout->object_header;
    __u32 state =
        (__u32)cpython_word(walk, body + CPYTHON_STRING_STATE) >> layout->string_kind_shift;
    __u64 text_bytes =
        cpython_word(walk, body + CPYTHON_LENGTH) * (state & CPYTHON_STRING_KIND_MASK);
    __u64 data = state & CPYTHON_STRING_IS_ASCII ? layout->ascii_data : layout->wide_data;

    walk_excerpt(walk, body, data + text_bytes - layout->object_header);
}

WALK_FUNCTION int cpython_excerpt(struct walk *walk, __u64 code, __u64 type)
{
    const struct cpython_layout *layout =
        walk ? cpython_layout_of(walk, type >> CPYTHON_RELEASE_SHIFT) : NULL;

    if (!layout || (__u8)type != CPYTHON_FRAME_CODE)
        return 0;
    walk_excerpt(walk, code + layout->code_first_line,
                 layout->code_lines + sizeof(__u64) - layout->code_first_line);
    cpython_excerpt_string(walk, layout,
                           cpython_word(walk, code + layout->code_lines - sizeof(__u64)));
    cpython_excerpt_string(walk, layout, cpython_word(walk, code + layout->code_file));

    __u64 lines = cpython_word(walk, code + layout->code_lines) + layout->object_header;
    __u64 lines_bytes = cpython_word(walk, lines + CPYTHON_LENGTH);

    if (lines_bytes > CPYTHON_LINES_EXCERPT_BYTES)
        lines_bytes = CPYTHON_LINES_EXCERPT_BYTES;
    return walk_excerpt(walk, lines, CPYTHON_BYTES_DATA + lines_bytes);
}
