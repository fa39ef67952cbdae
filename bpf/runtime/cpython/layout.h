/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where CPython keeps what we read, and the layouts of its 64-bit release builds. */
#pragma once

#include <stddef.h>

#include "bpf/walk/walk.h"

enum cpython_entry_rule {
    CPYTHON_EVERY_FRAME_ENTERS, /* up to 3.10 */
    CPYTHON_FLAG_MARKS_ENTRY,   /* 3.11 */
    CPYTHON_SHIM_MARKS_ENTRY,   /* from 3.12: a frame without code, owned by the C stack */
};

enum {
    CPYTHON_NO_CFRAME = 0xffff,
    CPYTHON_THREAD_NEXT = 8,
    CPYTHON_THREAD_INTERPRETER = 16,
    /* From the end of an object's header. */
    CPYTHON_OBJECT_TYPE = -8,
    CPYTHON_TYPE_BASIC_SIZE = 16,
    CPYTHON_LENGTH = 0, /* of a string or bytes */
    CPYTHON_STRING_HASH = 8,
    CPYTHON_STRING_STATE = 16,
    CPYTHON_BYTES_DATA = 16,
};

/* Of a string's state, after `string_kind_shift`. */
enum {
    CPYTHON_STRING_KIND_MASK = 7,
    CPYTHON_STRING_IS_COMPACT = 8,
    CPYTHON_STRING_IS_ASCII = 16
};

struct cpython_range {
    __u64 start;
    __u64 end;
};

/* Field offsets, in bytes. */
struct cpython_layout {
    /* Only in a process's layout: the code that enters the JIT's. */
    struct cpython_range loop[2]; /* the eval loop, and its cold part */
    struct cpython_range jit_entry;
    __u64 interpreters; /* the address of the list's head; in a release, its offset in _PyRuntime */
    __u32 interpreter_next;
    __u32 interpreter_threads;
    __u32 interpreter_runtime; /* only in a release, where it leads to the list's head */
    __u16 minor;
    __u16 entry_rule; /* enum cpython_entry_rule */
    __u16 thread_id;
    __u16 thread_frame;
    __u16 cframe_frame; /* CPYTHON_NO_CFRAME if the thread points straight at its frame */
    __u16 frame_previous;
    __u16 frame_code;
    __u16 frame_position; /* an int up to 3.10, and later a pointer into the bytecode */
    __u16 frame_entry;
    __u16 frame_globals; /* up to 3.10 */
    __u16 frame_bytes;   /* the basic size of a frame object, up to 3.10 */
    /* Without the GIL, from 3.14: which of the code's copies of its bytecode the thread runs. */
    __u16 frame_copy;
    __u16 code_copies;
    __u16 code_file;
    __u16 code_lines;
    __u16 code_first_line;
    __u16 code_bytes; /* its basic size; from 3.11 the bytecode follows */
    __u16 object_header;
    __u16 string_kind_shift;
    __u16 ascii_data;
    __u16 wide_data;
    /* Only in a process's layout, once its asyncio has been found. */
    __u16 task_coroutine;
    __u16 thread_task;   /* from 3.14: the running task, in a thread's state */
    __u64 running_tasks; /* up to 3.13: the address of their dictionary */
};

#define CPYTHON_OBJECTS(header, ascii, wide)                                                       \
    .object_header = (header), .ascii_data = (ascii), .wide_data = (wide)

#define CPYTHON_HEAP_FRAMES                                                                        \
    .interpreters = 32, .interpreter_threads = 8, .interpreter_runtime = 16,                       \
    .entry_rule = CPYTHON_EVERY_FRAME_ENTERS, .thread_id = 176, .thread_frame = 24,                \
    .cframe_frame = CPYTHON_NO_CFRAME, .frame_previous = 24, .frame_code = 32,                     \
    .frame_globals = 48, .code_file = 104, .code_lines = 120, .code_first_line = 40,               \
    .code_bytes = 176, .string_kind_shift = 2, CPYTHON_OBJECTS(16, 48, 72)

#define CPYTHON_SHIM_FRAMES                                                                        \
    .entry_rule = CPYTHON_SHIM_MARKS_ENTRY, .frame_previous = 8, .frame_position = 56

#define CPYTHON_INTERPRETERS(head, next, threads, runtime)                                         \
    .interpreters = (head), .interpreter_next = (next), .interpreter_threads = (threads),          \
    .interpreter_runtime = (runtime)

#define CPYTHON_WITH_GIL                                                                           \
    .code_file = 112, .code_lines = 136, .code_first_line = 68, .string_kind_shift = 2,            \
    CPYTHON_OBJECTS(16, 40, 56)

/* From 3.13 the process publishes its layout, and these rows serve only until it has been read. */
static const struct cpython_layout cpython_releases[] = {
    {.minor = 9, CPYTHON_HEAP_FRAMES, .frame_position = 104, .frame_bytes = 368}, /* and 3.8 */
    {.minor = 10, CPYTHON_HEAP_FRAMES, .frame_position = 96, .frame_bytes = 360},
    {.minor = 11,
     .interpreters = 40,
     .interpreter_threads = 16,
     .interpreter_runtime = 40,
     .entry_rule = CPYTHON_FLAG_MARKS_ENTRY,
     .thread_id = 152,
     .thread_frame = 56,
     .cframe_frame = 8,
     .frame_previous = 48,
     .frame_code = 32,
     .frame_position = 56,
     .frame_entry = 68,
     .code_file = 112,
     .code_lines = 136,
     .code_first_line = 72,
     .code_bytes = 184,
     .string_kind_shift = 2,
     CPYTHON_OBJECTS(16, 48, 72)},
    {.minor = 12,
     CPYTHON_SHIM_FRAMES,
     CPYTHON_WITH_GIL,
     .interpreters = 40,
     .interpreter_threads = 72,
     .interpreter_runtime = 96,
     .thread_id = 136,
     .thread_frame = 56,
     .cframe_frame = 0,
     .frame_entry = 70,
     .code_bytes = 192},
    {.minor = 13,
     CPYTHON_INTERPRETERS(632, 7264, 7344, 7376),
     CPYTHON_SHIM_FRAMES,
     CPYTHON_WITH_GIL,
     .thread_id = 152,
     .thread_frame = 72,
     .cframe_frame = CPYTHON_NO_CFRAME,
     .frame_entry = 70,
     .code_bytes = 200},
    {.minor = 13,
     CPYTHON_INTERPRETERS(632, 7264, 7344, 7376),
     CPYTHON_SHIM_FRAMES,
     .thread_id = 152,
     .thread_frame = 72,
     .cframe_frame = CPYTHON_NO_CFRAME,
     .frame_entry = 70,
     .code_file = 128,
     .code_lines = 152,
     .code_first_line = 84,
     .code_bytes = 216,
     .string_kind_shift = 2,
     CPYTHON_OBJECTS(32, 56, 72)},
    {.minor = 14,
     CPYTHON_INTERPRETERS(808, 7272, 7344, 7384),
     CPYTHON_SHIM_FRAMES,
     CPYTHON_WITH_GIL,
     .thread_id = 152,
     .thread_frame = 72,
     .cframe_frame = CPYTHON_NO_CFRAME,
     .frame_entry = 74,
     .code_bytes = 208},
    {.minor = 14,
     CPYTHON_INTERPRETERS(808, 7272, 7344, 7384),
     CPYTHON_SHIM_FRAMES,
     .thread_id = 152,
     .thread_frame = 72,
     .cframe_frame = CPYTHON_NO_CFRAME,
     .frame_entry = 78,
     .frame_copy = 72,
     .code_copies = 224,
     .code_file = 128,
     .code_lines = 152,
     .code_first_line = 84,
     .code_bytes = 232,
     .string_kind_shift = 8,
     CPYTHON_OBJECTS(32, 56, 72)},
    {.minor = 15,
     CPYTHON_INTERPRETERS(936, 7264, 7336, 7376),
     CPYTHON_SHIM_FRAMES,
     CPYTHON_WITH_GIL,
     .thread_id = 176,
     .thread_frame = 72,
     .cframe_frame = CPYTHON_NO_CFRAME,
     .frame_entry = 74,
     .code_bytes = 208},
};

enum {
    CPYTHON_RELEASES = sizeof(cpython_releases) / sizeof(cpython_releases[0])
};

/* `release` counts rows from 1. With 0, the layout is the one that the host set. May return NULL.
 */
WALK_INLINE const struct cpython_layout *cpython_layout_of(struct walk *walk, __u64 release)
{
    if (!release || !walk_runtime_is_on(WALK_RUNTIME_CPYTHON))
        return walk_runtime_data(walk, WALK_RUNTIME_CPYTHON);
    release--;
    if (release >= CPYTHON_RELEASES)
        return NULL;
#ifdef __bpf__
    barrier_var(release); /* or the address would be computed before the test */
#endif
    return &cpython_releases[release];
}

/* A failed read gives 0, which is no valid pointer. */
WALK_INLINE __u64 cpython_word(struct walk *walk, __u64 address)
{
    __u64 value;

    return walk_read(walk, address, &value, sizeof(value)) ? value : 0;
}
