/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* PHP's interpreter walk, which follows the chain of zend_execute_data, and its step out of
 * generated code. The frames that one call of execute_ex() runs form a group.
 *
 * Without opcache, functions are freed at the end of each request, and a closure's is part of the
 * closure. So a frame's `object` is a hash of the function's names, not an address. Its `detail`
 * packs the function's address and the line. */
#pragma once

#include "bpf/walk/excerpts.h"
#include "bpf/walk/search.h"

struct php_layout {
    __u64 current_frame; /* the address of EG(current_execute_data) */
    __u64 dispatch;      /* an instruction of execute_ex(), past its prologue; or 0 */
    __u64 jit_start;     /* of opcache's shared code */
    __u64 jit_bytes;
    struct walk_caller regex_caller;
    __u64 function_source; /* the offset of struct php_source in a zend_op_array */
};

struct php_frame {
    __u64 opline;
    __u64 unused[2];
    __u64 function;
    __u64 object;
    __u32 call_info;
    __u32 argument_count;
    __u64 previous;
};

struct php_function {
    __u8 type;
    __u8 unused[7];
    __u64 name;
    __u64 scope;
};

struct php_source {
    __u64 file;
    __u32 first_line;
    __u32 last_line;
};

enum {
    PHP_INTERNAL_FUNCTION = 1,
    PHP_CALL_TOP = 1 << 17,
    PHP_CLASS_NAME = 8,
    PHP_OPLINE_LINE = 24,
    PHP_STRING_HASH = 8,
    PHP_STRING_LENGTH = 16,
    PHP_STRING_TEXT = 24,
    PHP_TAIL_BYTES = 32,
    /* Where gcc's builds keep the running frame and its instruction. */
    PHP_FRAME_REGISTER = 14,
    PHP_OPLINE_REGISTER = 15,
};

/* All of it lies in the walk's buffer. */
struct php_scratch {
    struct php_frame frame;
    struct php_function function;
    struct php_source source;
    __u64 tail[PHP_TAIL_BYTES / 8];
    __u64 hashes[3];
};

/* Takes the hashes of the name, the class's name and the file, with 0 for one that is absent. */
WALK_INLINE __u64 php_identity(const __u64 *hashes, __u32 first_line)
{
    return walk_mix(walk_mix(walk_mix(walk_mix(0, hashes[0]), hashes[1]), hashes[2]), first_line);
}

/* Where, from the start of a string, the words begin that stand for it if it has no hash. They end
 * with the text, unless that is short, and never take in the count of references. */
WALK_INLINE __u64 php_tail_offset(__u64 size_bytes)
{
    __u64 end = PHP_STRING_TEXT + size_bytes;

    return end > PHP_STRING_HASH + PHP_TAIL_BYTES ? end - PHP_TAIL_BYTES : PHP_STRING_HASH;
}

WALK_INLINE __u64 php_tail_hash(const __u64 *tail, __u64 size_bytes)
{
    return walk_mix(walk_mix(walk_mix(walk_mix(size_bytes, tail[0]), tail[1]), tail[2]), tail[3]);
}

/* PHP hashes only the strings that it looks up, which leaves out names in a namespace. */
WALK_FUNCTION int php_hash_string(struct walk *walk, __u64 string, __u64 *out)
{
    if (!walk || !out)
        return 0;

    __u64 *tail = ((struct php_scratch *)walk->buffer)->tail;

    *out = 0;
    if (!string)
        return 0;
    walk_fetch(walk, string + PHP_STRING_HASH, tail, 2 * sizeof(*tail));
    *out = tail[0];
    if (*out)
        return 0;

    __u64 size_bytes = tail[1];

    __builtin_memset(tail, 0, PHP_TAIL_BYTES);
    walk_fetch(walk, string + php_tail_offset(size_bytes), tail,
               size_bytes < 16 ? 16 + size_bytes % 16 : PHP_TAIL_BYTES);
    *out = php_tail_hash(tail, size_bytes);
    return 0;
}

/* The running frame's instruction is stored only before a call or an error, so the register is
 * better. Either may be another function's, for a moment. */
WALK_INLINE __u32 php_line(struct walk *walk, const struct php_scratch *read, __u64 frame)
{
    const __u64 *r = walk->registers.r;
    __u64 opline = r[PHP_FRAME_REGISTER] == frame ? r[PHP_OPLINE_REGISTER] : read->frame.opline;
    __u32 line = walk_peek(walk, opline + PHP_OPLINE_LINE);

    return line >= read->source.first_line && line <= read->source.last_line ? line : 0;
}

/* `state[0]` is the next frame, and `state[1]` says that the walk has begun. */
WALK_FUNCTION int php_walk(struct walk *walk)
{
    const struct php_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_PHP) : NULL;

    if (!layout)
        return WALK_COMPLETE;

    struct php_scratch *read = (struct php_scratch *)walk->buffer;
    __u64 frame = walk->state[0];

    if (!walk->state[1]) {
        walk->state[0] = walk_peek(walk, layout->current_frame);
        walk->state[1] = true;
        return WALK_CONTINUE;
    }
    if (!frame || !walk_read(walk, frame, &read->frame, sizeof(read->frame)))
        return WALK_COMPLETE;
    walk->state[0] = read->frame.previous;
    if (!read->frame.function)
        return WALK_CONTINUE;
    walk_fetch(walk, read->frame.function, &read->function, sizeof(read->function));

    struct walk_frame out = {.runtime = WALK_RUNTIME_PHP};
    __u32 line = 0;

    if (read->function.type != PHP_INTERNAL_FUNCTION) {
        walk_fetch(walk, read->frame.function + layout->function_source, &read->source,
                   sizeof(read->source));
        line = php_line(walk, read, frame);
        out.flags = read->frame.call_info / PHP_CALL_TOP % 2 * WALK_FRAME_ENDS_GROUP;
    } else if (read->function.name) {
        read->source = (struct php_source){0};
    } else {
        /* The root of a fiber, which has a C stack of its own, or a missing constructor. */
        return read->frame.call_info & PHP_CALL_TOP ? WALK_COMPLETE : WALK_CONTINUE;
    }

    __u64 scope = read->function.scope;

    php_hash_string(walk, read->function.name, &read->hashes[0]);
    php_hash_string(walk, scope ? walk_peek(walk, scope + PHP_CLASS_NAME) : 0, &read->hashes[1]);
    php_hash_string(walk, read->source.file, &read->hashes[2]);
    out.object = php_identity(read->hashes, read->source.first_line);
    out.detail = walk_pack(read->frame.function, line);
    return walk_emit(walk, out) ? WALK_CONTINUE : WALK_TRUNCATED;
}

/* Opcache's code is jumped to, and runs in the frame of execute_ex(). Any other is PCRE's. */
WALK_FUNCTION int php_step(struct walk *walk)
{
    const struct php_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_PHP) : NULL;

    if (!layout)
        return WALK_NATIVE;
    if (walk->registers.pc - layout->jit_start >= layout->jit_bytes)
        return walk_search_for_caller(walk, &layout->regex_caller);
    if (!layout->dispatch)
        return WALK_NATIVE;
    walk->registers.pc = layout->dispatch;
    walk->registers.interrupted = true;
    return WALK_CONTINUE;
}

#ifdef __bpf__
WALK_INLINE void php_excerpt_string(struct walk *walk, __u64 string)
{
    walk_excerpt(walk, string, PHP_STRING_TEXT + walk_peek(walk, string + PHP_STRING_LENGTH));
}

WALK_FUNCTION int php_excerpt(struct walk *walk, __u64 detail)
{
    const struct php_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_PHP) : NULL;

    if (!layout)
        return 0;

    struct php_function *function = (struct php_function *)walk->buffer;
    __u64 address = walk_packed_address(detail);

    walk_fetch(walk, address, function, sizeof(*function));
    walk_excerpt(walk, address, layout->function_source + sizeof(struct php_source));
    walk_excerpt(walk, function->scope + PHP_CLASS_NAME, sizeof(__u64));
    php_excerpt_string(walk, function->name);
    php_excerpt_string(walk, walk_peek(walk, function->scope + PHP_CLASS_NAME));
    php_excerpt_string(walk, walk_peek(walk, address + layout->function_source));
    return 0;
}
#endif
