/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the goroutine that a thread runs. This must work at a program's first sample, before its
 * file has been read, so Go's structures are recognised by how they point at each other. The names
 * are those of the runtime's runtime2.go. */
#pragma once

#include "bpf/walk/walk.h"

/* The start of a g, which has been the same since Go 1.4. */
struct go_g {
    __u64 low, high;
    __u64 unused[4];
    __u64 m;
    __u64 sp, pc; /* where it was when it last left its stack */
};

enum {
    /* A thread's g is the last thread-local variable, unless C has some too. */
    GO_TLS_WORDS = 20,
    GO_G_REGISTER = 14,
    /* m.curg is word 24 up to Go 1.24, and then 23. No other g is near it. */
    GO_CURG_FIRST_WORD = 22,
    GO_CURG_WORDS = 6,
};

struct go_scratch {
    __u64 candidates[GO_TLS_WORDS + 1];
    __u64 g0;
    __u64 m;
    struct go_g g;
};
_Static_assert(sizeof(struct go_scratch) <= sizeof(((struct walk *)0)->buffer), "it lies there");

/* `task` is NULL for the current one. */
WALK_INLINE bool go_read(void *task, __u64 address, void *out, __u32 size)
{
    if (address < 1 << 16 || address >> 47 || address & 7)
        return false;
    return !(task ? bpf_copy_from_user_task(out, size, (const void *)address, task, 0)
                  : bpf_probe_read_user(out, size, (const void *)address));
}

WALK_INLINE bool go_read_g(void *task, __u64 address, struct go_g *out)
{
    return go_read(task, address, out, sizeof(*out)) && out->low < out->high &&
           out->high - out->low <= 1U << 31;
}

/* Whether `address` is a g whose m has a g0 with the same m. If so, `scratch->g` is that g0. */
WALK_INLINE bool go_read_thread(void *task, __u64 address, struct go_scratch *scratch)
{
    if (!go_read_g(task, address, &scratch->g))
        return false;
    scratch->m = scratch->g.m;
    return go_read(task, scratch->m, &scratch->g0, 8) &&
           go_read_g(task, scratch->g0, &scratch->g) && scratch->g.m == scratch->m;
}

WALK_INLINE void go_read_goroutine(void *task, __u64 running, struct go_scratch *scratch,
                                   struct walk_goroutine *out)
{
    if (!go_read(task, scratch->m + 8ULL * GO_CURG_FIRST_WORD, scratch->candidates,
                 8 * GO_CURG_WORDS))
        return;
    out->state = GOROUTINE_NONE;
    out->system_sp = scratch->g.sp;
    out->system_high = scratch->g.high;
    for (int i = 0; i < GO_CURG_WORDS; i++) {
        __u64 address = scratch->candidates[i];

        if (address == scratch->g0 || !go_read_g(task, address, &scratch->g) ||
            scratch->g.m != scratch->m)
            continue;
        out->state = GOROUTINE_FOUND;
        out->low = scratch->g.low;
        out->high = scratch->g.high;
        out->sp = address == running ? 0 : scratch->g.sp;
        out->pc = scratch->g.pc;
        return;
    }
}

WALK_INLINE void go_find_goroutine(struct walk *walk, void *task)
{
    struct walk_goroutine *goroutine = &walk->registers.goroutine;
    struct go_scratch *scratch = (struct go_scratch *)walk->buffer;
    __u64 running = 0;

    *goroutine = (struct walk_goroutine){.state = GOROUTINE_NOT_GO};
#ifndef WALK_ARM64
    if (!go_read(task, walk->registers.thread_pointer - 8ULL * GO_TLS_WORDS,
                 &scratch->candidates[1], 8 * GO_TLS_WORDS))
        return;
    /* A Go library's variable is further away, but Go code keeps its g in a register too. That may
     * point at a file on a server that hangs, so only a read that cannot wait tries it. */
    scratch->candidates[0] = task ? 0 : walk->registers.r[GO_G_REGISTER];
    for (int i = GO_TLS_WORDS; i >= 0 && !running; i--) {
        if (go_read_thread(task, scratch->candidates[i], scratch))
            running = scratch->candidates[i];
    }
#endif
    if (running)
        go_read_goroutine(task, running, scratch, goroutine);
}

WALK_FUNCTION int go_find_own_goroutine(struct walk *walk)
{
    if (walk)
        go_find_goroutine(walk, NULL);
    return 0;
}

WALK_INLINE void walk_find_goroutine(struct walk *walk)
{
    if (walk->registers.goroutine.state == GOROUTINE_UNKNOWN)
        go_find_own_goroutine(walk);
}
