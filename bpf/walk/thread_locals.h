/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the state that a runtime keeps for the current thread, without knowing which variable or
 * key holds it. The words near the thread pointer are offered one by one, and the runtime checks
 * whether one leads to a state of this thread. What was found is remembered for each thread. */
#pragma once

#include <stddef.h>

#include "bpf/walk/walk.h"

enum {
    THREAD_LOCAL_WINDOW_WORDS = 32,
    THREAD_LOCAL_WORDS = 2 * THREAD_LOCAL_WINDOW_WORDS,
    THREAD_MEMO_BITS = 11,
};

/* Offsets from the thread pointer: of the values of glibc's first pthread keys, and of the static
 * thread-local storage of the program and its first libraries. */
#ifdef WALK_ARM64
enum {
    THREAD_KEYS_OFFSET = -0x6b0,
    THREAD_STATIC_OFFSET = 16
};
#else
enum {
    THREAD_KEYS_OFFSET = 0x310,
    THREAD_STATIC_OFFSET = -8 * THREAD_LOCAL_WINDOW_WORDS
};
#endif

/* Zero it to begin. */
struct thread_local_search {
    __u64 tried;
    __u64 word;
};

/* Moves to the next word that may be a pointer, and returns whether there is one. It keeps a window
 * in `walk->buffer`, which must not change between calls. */
WALK_FUNCTION int walk_next_thread_local(struct walk *walk, struct thread_local_search *search)
{
    for (int i = 0; walk && search && i < THREAD_LOCAL_WORDS; i++) {
        /* From memory each time, so that the verifier finds all iterations alike. */
        __u64 at = *(volatile __u64 *)&search->tried;
        __u64 window = walk->registers.thread_pointer +
                       (at < THREAD_LOCAL_WINDOW_WORDS ? THREAD_KEYS_OFFSET : THREAD_STATIC_OFFSET);

        if (at >= THREAD_LOCAL_WORDS)
            break;
        search->tried = at + 1;
        /* In BPF a failed read gives zeros. Stale words would fail the runtime's check. */
        if (at % THREAD_LOCAL_WINDOW_WORDS == 0)
            walk_read(walk, window, walk->buffer, 8 * THREAD_LOCAL_WINDOW_WORDS);
        search->word = walk->buffer[at % THREAD_LOCAL_WINDOW_WORDS];
        if (search->word - 0x10000 < 1ULL << 48)
            return true;
    }
    return false;
}

/* Threads may share an entry, and nothing locks it, so `state` has to be checked before use. */
struct thread_memo {
    __u64 key;
    __u64 state;
    __u64 rest_until_ns; /* a long search has just failed, and is not worth repeating yet */
};

#ifdef __bpf__
static struct thread_memo walk_thread_memos[1 << THREAD_MEMO_BITS];

WALK_INLINE struct thread_memo *walk_thread_memo(struct walk *walk, enum walk_runtime runtime)
{
    const struct process_key *process = &walk->lookup.process;
    __u64 key =
        (walk->registers.thread_pointer + process->start_ns + process->exec_count + runtime) *
        0x9e3779b97f4a7c15ULL;
    struct thread_memo *memo = &walk_thread_memos[key >> (64 - THREAD_MEMO_BITS)];

    if (memo->key != key)
        *memo = (struct thread_memo){.key = key};
    return memo;
}

WALK_INLINE __u64 walk_time_ns(void)
{
    return bpf_ktime_get_ns();
}
#else
/* The host walks a thread once for a whole wait, so it remembers nothing. */
WALK_INLINE struct thread_memo *walk_thread_memo(struct walk *walk, enum walk_runtime runtime)
{
    return NULL;
}

WALK_INLINE __u64 walk_time_ns(void)
{
    return 0;
}
#endif
