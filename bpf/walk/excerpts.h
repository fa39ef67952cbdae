/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pieces of a process's memory that travel with a sample. The host names a runtime's frames later,
 * when the objects may have been freed or the process may have ended, so the first sample of a
 * function carries the objects that name it. */
#pragma once

#include "bpf/walk/walk.h"

enum {
    EXCERPT_MAX_BYTES = 1024,
    EXCERPT_SIZE_SHIFT = 48, /* a piece's first word has its size above its address */
};

#ifdef __bpf__
/* Appends a piece to the walk's words, if it is readable and fits. One word is always left. */
WALK_FUNCTION int walk_excerpt(struct walk *walk, __u64 address, __u64 size_bytes)
{
    if (!walk)
        return false;

    __u64 at = walk->word_count;

    if (size_bytes > EXCERPT_MAX_BYTES || at > WALK_MAX_WORDS - 2 - EXCERPT_MAX_BYTES / 8 ||
        address >> EXCERPT_SIZE_SHIFT ||
        bpf_probe_read_user(&walk->words[at + 1], size_bytes, (const void *)address))
        return false;
    walk->words[at] = size_bytes << EXCERPT_SIZE_SHIFT | address;
    walk->word_count = at + 1 + (size_bytes + 7) / 8;
    return true;
}
#endif
