/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Perl's interpreter walk, which goes down each stack of contexts. A context keeps its caller's
 * statement, so a frame's own is that of the context before. The frames that one call of the run
 * loop executes form a group. */
#pragma once

#include "bpf/walk/excerpts.h"
#include "bpf/walk/peek.h"

struct perl_layout {
    /* With threads: where a thread keeps its interpreter, from its thread pointer, and two offsets
     * in that. Without: 0, and two addresses. */
    __u64 interpreter_slot;
    __u64 current_stack;
    __u64 current_statement;
};

/* A frame's `object` packs its statement and the first line of its sub. */
enum perl_frame_type {
    PERL_FRAME_GLOB_SUB,  /* `detail` is the glob that names it, which outlives any closure */
    PERL_FRAME_NAMED_SUB, /* `detail` is the sub, which has no glob */
    PERL_FRAME_MAIN,
    PERL_FRAME_FILE,
    PERL_FRAME_EVAL,
    PERL_FRAME_BLOCK, /* of a sort or a regular expression: it only ends a group */
};

struct perl_stack {
    __u64 values;
    __u64 contexts;
    __u64 previous;
    __u64 next;
    __s32 top;
};

struct perl_context {
    __u64 type; /* in the low byte */
    __u64 unused;
    __u64 caller_statement;
    __u64 unused_too[3];
    __u64 return_op; /* 0 if C called */
    __u64 pad[2];
    __u64 sub;
};

/* A COP. */
struct perl_statement {
    __u64 links[2];
    __u64 function; /* 0 in the one that stands for the compiler */
    __u32 unused[3];
    __u32 line;
    __u64 package;
    __u64 file; /* a C string with threads, and otherwise a glob */
    __u32 hints;
    __u32 sequence;
};

/* The body of a CV. */
struct perl_sub {
    __u64 unused[4];
    __u64 package;
    __u64 start;
    __u64 root;
    __u64 glob; /* or its name */
    __u32 unused_too[7];
    __u32 flags;
};

struct perl_name {
    __u64 name; /* a HEK, which begins with its hash */
    __u64 package;
};

enum {
    PERL_CONTEXT_BYTES = 104,
    PERL_CONTEXT_MASK = 0xf,
    PERL_CONTEXT_SORT = 0,
    PERL_CONTEXT_SUB = 9,
    PERL_CONTEXT_EVAL = 11,
    PERL_EVAL_OF_STRING = 0x20,
    PERL_EVAL_OF_BLOCK = 0xc0,
    PERL_SUB_IS_FAKE = 0x80, /* stands for code in a regular expression */
    PERL_SUB_IS_NAMED = 0x8000,
    PERL_GLOB_NAME = 32, /* the offset of a struct perl_name in its body */
    PERL_FILE_EXCERPT_BYTES = 256,
};

struct perl_progress {
    __u64 previous_stack;
    __u64 contexts;
    __s64 index;
    __u64 statement;
    __u64 has_begun;
};

struct perl_scratch {
    struct perl_context context;
    union {
        struct perl_stack stack;
        struct perl_sub sub;
        struct perl_statement statement;
    };
    struct perl_name name;
};

/* Tells a statement from a later one at the same address, and likewise its sub's name. */
WALK_INLINE __u32 perl_cookie(const struct perl_statement *statement, __u32 name_hash,
                              __u64 package)
{
    __u64 place = (__u64)statement->sequence << 32 | statement->line;

    return walk_mix(walk_mix(statement->function ? walk_mix(place, statement->file) : 0, name_hash),
                    package);
}

WALK_INLINE void perl_enter_stack(struct walk *walk, __u64 address)
{
    struct perl_progress *at = (struct perl_progress *)walk->state;
    struct perl_stack *stack = &((struct perl_scratch *)walk->buffer)->stack;

    walk_fetch(walk, address, stack, sizeof(*stack));
    at->previous_stack = stack->previous;
    at->contexts = stack->contexts;
    at->index = stack->top;
}

/* Emits the frame of the context in the buffer, at the current statement. */
WALK_FUNCTION int perl_emit(struct walk *walk, __u64 type)
{
    if (!walk)
        return WALK_COMPLETE;

    struct perl_progress *at = (struct perl_progress *)walk->state;
    struct perl_scratch *read = (struct perl_scratch *)walk->buffer;
    struct walk_frame out = {.runtime = WALK_RUNTIME_PERL, .type = type};
    __u64 first_line = 0;

    read->name = (struct perl_name){0};
    if (type == PERL_FRAME_GLOB_SUB) {
        walk_fetch(walk, walk_peek(walk, read->context.sub), &read->sub, sizeof(read->sub));
        first_line = walk_peek(walk, read->sub.start + offsetof(struct perl_statement, line));
        /* It has not reached its first statement, or has left its last. */
        if (!walk->frame_count && at->statement == read->context.caller_statement)
            at->statement = read->sub.start;
        if (read->sub.flags & PERL_SUB_IS_NAMED) {
            out.type = PERL_FRAME_NAMED_SUB;
            out.detail = read->context.sub;
            read->name = (struct perl_name){read->sub.glob, read->sub.package};
        } else {
            out.detail = read->sub.glob;
            walk_fetch(walk, walk_peek(walk, out.detail) + PERL_GLOB_NAME, &read->name,
                       sizeof(read->name));
        }
    }
    walk_fetch(walk, at->statement, &read->statement, sizeof(read->statement));
    out.cookie =
        perl_cookie(&read->statement, walk_peek(walk, read->name.name), read->name.package);
    out.object = walk_pack(at->statement, first_line);
    out.flags = read->context.return_op ? 0 : WALK_FRAME_ENDS_GROUP;
    at->statement = read->context.caller_statement;
    return walk_emit(walk, out) ? WALK_CONTINUE : WALK_TRUNCATED;
}

WALK_INLINE int perl_begin(struct walk *walk)
{
    const struct perl_layout *layout = walk_runtime_data(walk, WALK_RUNTIME_PERL);
    struct perl_progress *at = (struct perl_progress *)walk->state;

    if (!layout)
        return WALK_COMPLETE;

    __u64 base = layout->interpreter_slot
                     ? walk_peek(walk, walk->registers.thread_pointer + layout->interpreter_slot)
                     : 0;

    at->has_begun = true;
    at->statement = walk_peek(walk, base + layout->current_statement);
    perl_enter_stack(walk, walk_peek(walk, base + layout->current_stack));
    return at->contexts ? WALK_CONTINUE : WALK_COMPLETE;
}

WALK_FUNCTION int perl_walk(struct walk *walk)
{
    if (!walk || !walk_runtime_is_on(WALK_RUNTIME_PERL))
        return WALK_COMPLETE;

    struct perl_progress *at = (struct perl_progress *)walk->state;
    struct perl_context *context = &((struct perl_scratch *)walk->buffer)->context;

    if (!at->has_begun)
        return perl_begin(walk);
    if (at->index < 0 && at->previous_stack) {
        perl_enter_stack(walk, at->previous_stack);
        return WALK_CONTINUE;
    }
    if (at->index < 0) {
        context->return_op = 0;
        perl_emit(walk, PERL_FRAME_MAIN);
        return WALK_COMPLETE;
    }
    if (!walk_read(walk, at->contexts + PERL_CONTEXT_BYTES * at->index--, context,
                   sizeof(*context)))
        return WALK_COMPLETE;
    switch (context->type & PERL_CONTEXT_MASK) {
    case PERL_CONTEXT_SORT:
        context->return_op = 0;
        return perl_emit(walk, PERL_FRAME_BLOCK);
    case PERL_CONTEXT_SUB:
        return perl_emit(walk,
                         context->type & PERL_SUB_IS_FAKE ? PERL_FRAME_BLOCK : PERL_FRAME_GLOB_SUB);
    case PERL_CONTEXT_EVAL:
        if (context->type & PERL_EVAL_OF_BLOCK)
            return WALK_CONTINUE;
        return perl_emit(walk,
                         context->type & PERL_EVAL_OF_STRING ? PERL_FRAME_EVAL : PERL_FRAME_FILE);
    default:
        return WALK_CONTINUE;
    }
}

#ifdef __bpf__
/* The statements of a file and of a BEGIN block are freed as soon as they have run. */
WALK_FUNCTION int perl_excerpt(struct walk *walk, __u64 object)
{
    __u64 statement = walk_packed_address(object);

    if (!walk)
        return 0;
    walk_excerpt(walk, statement, sizeof(struct perl_statement));
    return walk_excerpt(walk, walk_peek(walk, statement + offsetof(struct perl_statement, file)),
                        PERL_FILE_EXCERPT_BYTES);
}
#endif
