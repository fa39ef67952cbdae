/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The table of the runtimes whose frames are named from excerpts. For BPF only. */
#pragma once

#include "bpf/runtime/cpython/excerpts.h"
#include "bpf/runtime/perl/walker.h"
#include "bpf/runtime/php/walker.h"

WALK_INLINE bool runtime_has_excerpts(const struct walk_frame *frame)
{
    return frame->runtime == WALK_RUNTIME_CPYTHON || frame->runtime == WALK_RUNTIME_PHP ||
           frame->runtime == WALK_RUNTIME_PERL;
}

/* Adds at most as much as four full calls of walk_excerpt(). */
WALK_INLINE void runtime_excerpt(struct walk *walk, const struct walk_frame *frame)
{
    if (frame->runtime == WALK_RUNTIME_CPYTHON)
        cpython_excerpt(walk, frame->object, frame->type);
    else if (frame->runtime == WALK_RUNTIME_PHP)
        php_excerpt(walk, frame->detail);
    else if (frame->runtime == WALK_RUNTIME_PERL)
        perl_excerpt(walk, frame->object);
}
