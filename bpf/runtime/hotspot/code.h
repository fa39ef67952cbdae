/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the code blob that holds a PC, and reads its header. */
#pragma once

#include "bpf/runtime/hotspot/layout.h"
#include "bpf/walk/walk.h"

enum {
    HOTSPOT_FREE_SEGMENT = 0xff,
    HOTSPOT_MAX_HOPS = 32,      /* of up to 254 segments, and less where freed blocks were merged */
    HOTSPOT_HEADER_BYTES = 192, /* covers each field that is read with hotspot_header_*() */
};

/* How much of an interrupted method's frame is on the stack. */
enum hotspot_shape {
    HOTSPOT_SHAPE_BUILT,
    HOTSPOT_SHAPE_ABSENT,
    HOTSPOT_SHAPE_LINKED,     /* only the return address and the caller's frame pointer */
    HOTSPOT_SHAPE_UNSAVED,    /* all its space, but the caller's frame pointer is not in it */
    HOTSPOT_SHAPE_TRAMPOLINE, /* on the way to a callee: the return address is this method's */
};

WALK_INLINE bool hotspot_is_code(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->code_start < layout->code_end - layout->code_start;
}

WALK_INLINE bool hotspot_is_interpreter(const struct hotspot_layout *layout, __u64 address)
{
    return address - layout->interpreter_start <
           layout->interpreter_end - layout->interpreter_start;
}

/* Returns 0 if the word cannot be read. 0 is never a valid address, so callers need no other
 * check. */
WALK_INLINE __u64 hotspot_stack_word(struct walk *walk, __u64 address)
{
    __u64 word;

    return walk_read_stack(walk, address, &word) ? word : 0;
}

WALK_INLINE __u64 hotspot_return_address(struct walk *walk, __u64 slot)
{
    return hotspot_stack_word(walk, slot) & ((1ULL << 48) - 1); /* without arm64's signature */
}

/* Returns the blob's address, or 0. */
WALK_INLINE __u64 hotspot_find_blob(struct walk *walk, const struct hotspot_layout *layout,
                                    __u64 pc)
{
    const struct hotspot_heap *heap = &layout->heaps[0];

    for (int i = 1; i < HOTSPOT_MAX_HEAPS; i++) {
        if (pc - layout->heaps[i].start < layout->heaps[i].end - layout->heaps[i].start)
            heap = &layout->heaps[i];
    }
    if (pc - heap->start >= heap->end - heap->start)
        return 0;

    __u64 segment = (pc - heap->start) >> layout->segment_shift;

    for (int i = 0; i < HOTSPOT_MAX_HOPS; i++) {
        __u8 back;

        if (!walk_read(walk, heap->segment_map + segment, &back, 1) || back == HOTSPOT_FREE_SEGMENT)
            return 0;
        if (back == 0)
            return heap->start + (segment << layout->segment_shift) + layout->block_bytes;
        segment -= back;
    }
    return 0;
}

enum {
    HOTSPOT_STATE_BLOB,
    /* The rest are for continuation.h. */
    HOTSPOT_STATE_ENTRY,
    HOTSPOT_STATE_TAIL,  /* the address of the field that holds the first chunk */
    HOTSPOT_STATE_CHUNK, /* the one that is being walked, or 0 */
    HOTSPOT_STATE_CHUNK_END,
    HOTSPOT_STATE_WRAPPER_CALLER,
    HOTSPOT_STATE_WRAPPER_COUNTS,
};

/* Leaves the blob's address in the walk's state and its header in the walk's buffer. */
WALK_FUNCTION int hotspot_load_blob(struct walk *walk, const struct hotspot_layout *layout,
                                    __u64 pc)
{
    if (!walk || !layout)
        return false;

    __u64 blob = hotspot_find_blob(walk, layout, pc);

    walk->state[HOTSPOT_STATE_BLOB] = blob;
    return blob && walk_read(walk, blob, walk->buffer, HOTSPOT_HEADER_BYTES);
}

/* Fields are aligned to their size, so none straddles two words. */
WALK_INLINE __u64 hotspot_header_u64(const struct walk *walk, __u16 offset)
{
    return walk->buffer[offset / 8 % 32];
}

WALK_INLINE __u32 hotspot_header_u32(const struct walk *walk, __u16 offset)
{
    return (__u32)(hotspot_header_u64(walk, offset) >> (offset % 8 * 8));
}

WALK_INLINE __u16 hotspot_header_u16(const struct walk *walk, __u16 offset)
{
    return (__u16)hotspot_header_u32(walk, offset);
}

WALK_INLINE __u64 hotspot_header_address(const struct walk *walk,
                                         const struct hotspot_layout *layout, __u16 offset)
{
    if (layout->has_code_pointers)
        return hotspot_header_u64(walk, offset);
    return walk->state[HOTSPOT_STATE_BLOB] + hotspot_header_u32(walk, offset);
}

WALK_INLINE bool hotspot_header_is_nmethod(const struct walk *walk,
                                           const struct hotspot_layout *layout)
{
    return hotspot_header_u16(walk, layout->blob_header_bytes) == layout->nmethod_bytes;
}

WALK_INLINE __u64 hotspot_header_frame_bytes(const struct walk *walk,
                                             const struct hotspot_layout *layout)
{
    __s32 words = (__s32)hotspot_header_u32(walk, layout->blob_frame_words);

    return words > 0 ? (__u64)words * 8 : 0;
}

/* Moves to the caller whose return address is in `slot`, with its frame pointer just beneath. */
WALK_INLINE int hotspot_return_through(struct walk *walk, __u64 slot)
{
    __u64 fp = hotspot_stack_word(walk, slot - 8);

    return walk_return(walk, hotspot_return_address(walk, slot), slot + 8, fp);
}
