/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon tells the walker about one HotSpot JVM, and what the walker reports back. */
#pragma once

#include <linux/types.h>

enum {
    HOTSPOT_MAX_HEAPS = 4
};

/* One of the code cache's heaps. Its map has one byte for each segment, which says how many
 * segments to go back towards the start of the block. */
struct hotspot_heap {
    __u64 start;
    __u64 end;
    __u64 segment_map;
};

/* Where a virtual thread's frames are on the heap. */
struct hotspot_chunks {
    __u64 return_barrier;
    __u64 entry_return; /* where the PC is kept at which the thread was entered */
    __u64 oop_base;
    __u32 klass; /* as a StackChunk's header has it; 0 if chunks cannot be read */
    __u8 klass_offset;
    __u8 klass_shift;
    __u8 oop_shift;
    __u8 is_narrow;
    __u8 has_colours;

    __u16 tail; /* an offset into a Continuation; the others are into a StackChunk */
    __u16 parent;
    __u16 top;
    __u16 bottom;
    __u16 argument_words; /* to subtract from `bottom`; 0 if that has been done */
    __u16 frames;
};

/* Offsets that lead from a thread to the lock that it waits for. */
struct hotspot_locks {
    __u16 os_thread;       /* these three are into a JavaThread */
    __u16 pending_monitor; /* 0 if locks cannot be found */
    __u16 thread_object;
    __u16 thread_id;
    __u16 monitor_object;
    __u16 blocker; /* into a java.lang.Thread */
    __u8 has_handles;
    __u8 is_narrow;
    __u8 has_colours;
};

/* Fields named after a HotSpot type are offsets into it. */
struct hotspot_layout {
    struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
    struct hotspot_chunks chunks;
    __u64 code_start;
    __u64 code_end;
    __u64 interpreter_start;
    __u64 interpreter_end;
    __u64 call_stub_return; /* where Java returns to the C++ that called it */

    __u16 segment_shift;
    __u16 block_bytes; /* the header in front of each blob */
    __u16 nmethod_bytes;
    __u16 const_method_bytes;
    __u16 bytecode_slot; /* in words under an interpreted frame's frame pointer */
    __u16 sender_sp_register;

    __u16 blob_name;
    __u16 blob_header_bytes;
    __u16 blob_frame_words;
    __u16 blob_frame_complete;
    __u16 blob_code;
    __u16 nmethod_deopt;
    __u16 nmethod_deopt_handle;
    __u16 nmethod_original_pc;
    __u16 nmethod_compile_id;
    __u16 method_const_method;
    __u16 const_method_pool;
    __u16 const_method_code_bytes;
    __u16 const_method_name_index;
    __u16 pool_holder;
    __u16 klass_name;
    __u16 symbol_hash;

    __u16 has_code_pointers; /* JDK 9 to 22; the others have offsets from the blob's start */
    struct hotspot_locks locks;
};

enum hotspot_frame_type {
    /* object: the Method. detail: the bytecode index. cookie: its fingerprint, or 0. */
    HOTSPOT_INTERPRETED,
    /* object: the nmethod. detail: the PC's offset in its code. cookie: its compile ID. */
    HOTSPOT_COMPILED,
    /* The same where it was interrupted, and so not at a call. */
    HOTSPOT_COMPILED_LEAF,
    /* The same in a prologue or an epilogue, which belongs to no inlined method. */
    HOTSPOT_COMPILED_EDGE,
    /* object: the blob's name. detail: the PC. */
    HOTSPOT_STUB,
    /* Stands for the frames of a virtual thread that are on the heap, and were not read. */
    HOTSPOT_UNREAD_CHUNKS,
};

/* A hash that distinguishes a Method from a later one at the same address. Addresses alone would
 * not do: a class that is loaded after another was unloaded often reuses all of its addresses. The
 * hash of the class's name helps because HotSpot picks it at random. */
static inline __u32 hotspot_fingerprint(__u16 class_name_hash, __u16 name_index, __u16 code_bytes)
{
    return (__u32)class_name_hash << 16 | ((name_index * 31U + code_bytes) & 0x7fff) << 1 | 1;
}
