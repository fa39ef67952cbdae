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

/* The searches are callbacks, because Linux 6.1 would verify every path through a plain loop. */
struct go_search {
    struct walk *walk;
    void *task;
};

WALK_INLINE struct go_scratch *go_scratch_of(const struct go_search *search)
{
    return (struct go_scratch *)search->walk->buffer;
}

/* Tries the thread-local variables from the last to the first. Leaves the running g in word 0 of
 * `candidates`, which is tried last, or else 0. */
WALK_INLINE long go_try_running(__u32 index, struct go_search *search, void *task)
{
    struct go_scratch *scratch = go_scratch_of(search);
    __u64 at = GO_TLS_WORDS - (__u64)index;

    barrier_var(at);
    if (at > GO_TLS_WORDS)
        return 1;

    bool is_found = go_read_thread(task, scratch->candidates[at], scratch);

    if (is_found || at == 0)
        scratch->candidates[0] = is_found ? scratch->candidates[at] : 0;
    return is_found;
}

/* Tries the words that may be m.curg, which follow the running g in `candidates`. */
WALK_INLINE long go_try_current(__u32 index, struct go_search *search, void *task)
{
    struct walk_goroutine *out = &search->walk->registers.goroutine;
    struct go_scratch *scratch = go_scratch_of(search);
    __u64 address = scratch->candidates[1 + (index & 7)];

    if (address == scratch->g0 || !go_read_g(task, address, &scratch->g) ||
        scratch->g.m != scratch->m)
        return 0;
    search->walk->goroutine_address = address;
    out->state = GOROUTINE_FOUND;
    out->low = scratch->g.low;
    out->high = scratch->g.high;
    out->sp = address == scratch->candidates[0] ? 0 : scratch->g.sp;
    out->pc = scratch->g.pc;
    return 1;
}

/* A program that may not sleep must not reach a call that can, so each search has two callbacks. */
static long go_try_own_running(__u32 index, struct go_search *search)
{
    return go_try_running(index, search, NULL);
}

static long go_try_own_current(__u32 index, struct go_search *search)
{
    return go_try_current(index, search, NULL);
}

static long go_try_task_running(__u32 index, struct go_search *search)
{
    return go_try_running(index, search, search->task);
}

static long go_try_task_current(__u32 index, struct go_search *search)
{
    return go_try_current(index, search, search->task);
}

WALK_INLINE void go_find_goroutine(struct walk *walk, void *task)
{
    struct walk_goroutine *goroutine = &walk->registers.goroutine;
    struct go_search search = {walk, task};
    struct go_scratch *scratch = go_scratch_of(&search);

    *goroutine = (struct walk_goroutine){.state = GOROUTINE_NOT_GO};
#ifdef WALK_ARM64
    return;
#endif
    if (!go_read(task, walk->registers.thread_pointer - 8ULL * GO_TLS_WORDS,
                 &scratch->candidates[1], 8 * GO_TLS_WORDS))
        return;
    /* A Go library's variable is further away, but Go code keeps its g in a register too. That may
     * point at a file on a server that hangs, so only a read that cannot wait tries it. */
    scratch->candidates[0] = task ? 0 : walk->registers.r[GO_G_REGISTER];
    bpf_loop(GO_TLS_WORDS + 1, task ? go_try_task_running : go_try_own_running, &search, 0);
    if (!scratch->candidates[0] || !go_read(task, scratch->m + 8ULL * GO_CURG_FIRST_WORD,
                                            &scratch->candidates[1], 8 * GO_CURG_WORDS))
        return;
    goroutine->state = GOROUTINE_NONE;
    goroutine->system_sp = scratch->g.sp;
    goroutine->system_high = scratch->g.high;
    bpf_loop(GO_CURG_WORDS, task ? go_try_task_current : go_try_own_current, &search, 0);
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
