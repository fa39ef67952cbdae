/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CRuby's interpreter walk, which goes up the control frames of the thread's running fiber, and its
 * step out of YJIT's code. The frames that one call of vm_exec() runs form a group. */
#pragma once

#include "bpf/walk/search.h"

struct ruby_layout {
    /* Of ruby_current_ec: in that module's TLS block, or with module 0 from the thread pointer. */
    __u64 context_offset;
    __u64 context_module;
    __u64 gc_flags; /* the address of the byte that has `during_gc`; or 0 */
    __u32 gc_mask;
    __u32 frame_bytes;
    __u32 thread_context;
    __u32 ractor_running; /* the context that has the global lock */
    struct walk_caller jit_caller;
};

enum ruby_frame_type {
    /* `object` is the iseq. `detail` packs the method's class and the position. */
    RUBY_FRAME_CODE,
    RUBY_FRAME_C, /* `object` is the class, and `detail` the method's ID */
    RUBY_FRAME_GC,
};

struct ruby_context {
    __u64 stack;
    __u64 stack_words;
    __u64 frame;
    __u64 unused[3];
    __u64 thread;
};

struct ruby_frame {
    __u64 pc;
    __u64 sp;
    __u64 iseq;
    __u64 self;
    __u64 environment;
};

/* It ends with the word that a frame's `environment` points at. */
struct ruby_environment {
    __u64 method; /* or a scope, or the special variables that lead to either */
    __u64 outer;
    __u64 flags;
};

struct ruby_method {
    __u64 flags;
    __u64 behind_variables; /* if this is the special variables instead */
    __u64 definition;
    __u64 called_id;
    __u64 owner;
};

/* The start of an iseq's body. */
struct ruby_body {
    __u32 type;
    __u32 code_words;
    __u64 code;
    __u64 parameters[6];
    __u64 path;
    __u64 base_label;
    __u64 label;
    __u32 first_line;
    __u32 unused;
};

enum {
    RUBY_THREAD_RACTOR = 24,
    RUBY_ISEQ_BODY = 16,
    RUBY_DEFINITION_ID = 32,
    RUBY_MAGIC_MASK = 0x7fff0001,
    RUBY_MAGIC_CFUNC = 0x55550001,
    RUBY_MAGIC_IFUNC = 0x66660001,
    RUBY_MAGIC_DUMMY = 0x79990001,
    RUBY_ENVIRONMENT_IS_LOCAL = 0x2,
    RUBY_FRAME_FINISHES = 0x20,
    /* An object's type, and its type of internal memo. */
    RUBY_MEMO_MASK = 0xf01f,
    RUBY_MEMO_VARIABLES = 0x201a,
    RUBY_MEMO_METHOD = 0x601a,
    RUBY_MAX_NESTED_BLOCKS = 12,
};

struct ruby_scratch {
    struct ruby_frame frame;
    struct ruby_environment environment;
    struct ruby_method method;
    struct ruby_body body;
};

/* Tells an iseq from a later one at the same address. */
WALK_INLINE __u32 ruby_cookie(const struct ruby_body *body)
{
    return walk_mix(walk_mix(walk_mix(body->code, body->path), body->label),
                    (__u64)body->code_words << 32 | body->first_line);
}

WALK_INLINE void ruby_read_environment(struct walk *walk, __u64 pointer)
{
    struct ruby_scratch *read = (struct ruby_scratch *)walk->buffer;

    walk_fetch(walk, (pointer & ~3ULL) - 16, &read->environment, sizeof(read->environment));
}

/* Goes from the environment in the buffer to the method in which its code was written. The
 * method's `owner` is 0 if there is none. */
WALK_FUNCTION int ruby_read_method(struct walk *walk)
{
    if (!walk)
        return 0;

    struct ruby_scratch *read = (struct ruby_scratch *)walk->buffer;

    read->method.owner = 0;
    for (int i = 0; !(read->environment.flags & RUBY_ENVIRONMENT_IS_LOCAL); i++) {
        if (i == RUBY_MAX_NESTED_BLOCKS)
            return 0;
        ruby_read_environment(walk, read->environment.outer);
    }
    if (!read->environment.method)
        return 0;
    walk_fetch(walk, read->environment.method, &read->method, sizeof(read->method));
    if ((read->method.flags & RUBY_MEMO_MASK) == RUBY_MEMO_VARIABLES)
        walk_fetch(walk, read->method.behind_variables, &read->method, sizeof(read->method));
    if ((read->method.flags & RUBY_MEMO_MASK) != RUBY_MEMO_METHOD)
        read->method.owner = 0;
    return 0;
}

/* Reads the context that the thread-local variable in `block` points at, if it is a running one. */
WALK_INLINE __u64 ruby_read_context(struct walk *walk, const struct ruby_layout *layout,
                                    __u64 block)
{
    struct ruby_context *context = (struct ruby_context *)walk->buffer;
    __u64 address = walk_peek(walk, block + layout->context_offset);

    walk_fetch(walk, address, context, sizeof(*context));
    return walk_peek(walk, context->thread + layout->thread_context) == address ? address : 0;
}

/* Sets `state[0]` to the innermost frame, and `state[1]` to the end of the frames. */
WALK_FUNCTION int ruby_begin(struct walk *walk)
{
    const struct ruby_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_RUBY) : NULL;

    if (!layout)
        return WALK_COMPLETE;

    const struct ruby_context *context = (const struct ruby_context *)walk->buffer;
    __u64 module = layout->context_module;
    __u64 block = walk->registers.thread_pointer;
    __u64 vector = walk_peek(walk, block + 8);
    /* An entry of the vector of TLS blocks is two words in glibc, and one in musl. */
    __u64 address =
        ruby_read_context(walk, layout, module ? walk_peek(walk, vector + 16 * module) : block)
            ?: ruby_read_context(walk, layout, walk_peek(walk, vector + 8 * module));

    if (!address || !context->stack)
        return WALK_COMPLETE;
    walk->state[0] = context->frame;
    walk->state[1] = context->stack + 8 * context->stack_words;
    /* The flag is the whole VM's, and other threads may be running without the lock. */
    if (walk_peek(walk, layout->gc_flags) & layout->gc_mask &&
        walk_peek(walk, walk_peek(walk, context->thread + RUBY_THREAD_RACTOR) +
                            layout->ractor_running) == address)
        walk_emit(walk, (struct walk_frame){.runtime = WALK_RUNTIME_RUBY, .type = RUBY_FRAME_GC});
    return WALK_CONTINUE;
}

WALK_FUNCTION int ruby_emit_frame(struct walk *walk)
{
    const struct ruby_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_RUBY) : NULL;

    if (!layout)
        return WALK_COMPLETE;

    struct ruby_scratch *read = (struct ruby_scratch *)walk->buffer;

    if (walk->state[0] >= walk->state[1] ||
        !walk_read(walk, walk->state[0], &read->frame, sizeof(read->frame)))
        return WALK_COMPLETE;
    walk->state[0] += layout->frame_bytes;
    ruby_read_environment(walk, read->frame.environment);

    __u64 magic = read->environment.flags & RUBY_MAGIC_MASK;
    struct walk_frame out = {
        .runtime = WALK_RUNTIME_RUBY,
        .flags = read->environment.flags / RUBY_FRAME_FINISHES % 2 * WALK_FRAME_ENDS_GROUP,
    };

    if (magic == RUBY_MAGIC_IFUNC || magic == RUBY_MAGIC_DUMMY)
        return WALK_CONTINUE;
    ruby_read_method(walk);
    if (magic == RUBY_MAGIC_CFUNC) {
        out.type = RUBY_FRAME_C;
        out.object = read->method.owner;
        out.detail = walk_peek(walk, read->method.definition + RUBY_DEFINITION_ID);
        out.cookie = out.detail;
    } else {
        walk_fetch(walk, walk_peek(walk, read->frame.iseq + RUBY_ISEQ_BODY), &read->body,
                   sizeof(read->body));

        __u64 position = (read->frame.pc - read->body.code) / 8;

        out.object = read->frame.iseq;
        out.cookie = ruby_cookie(&read->body);
        out.detail =
            walk_pack(read->method.owner, position < WALK_PACKED_MAX ? position : WALK_PACKED_MAX);
    }
    return walk_emit(walk, out) ? WALK_CONTINUE : WALK_TRUNCATED;
}

WALK_INLINE int ruby_walk(struct walk *walk)
{
    return walk->state[1] ? ruby_emit_frame(walk) : ruby_begin(walk);
}

/* YJIT's methods call each other by jumps, so all its code has one native frame. */
WALK_FUNCTION int ruby_step(struct walk *walk)
{
    const struct ruby_layout *layout = walk ? walk_runtime_data(walk, WALK_RUNTIME_RUBY) : NULL;

    return layout ? walk_search_for_caller(walk, &layout->jit_caller) : WALK_NATIVE;
}
