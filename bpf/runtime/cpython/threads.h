/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the current thread's state in CPython, one step at a time. With one interpreter it tries
 * the state that the thread had last time, then its thread-local storage, and only then the list
 * of all threads. With several, a thread may have a state in each, so every list is searched.
 *
 * In a process that the host has not described yet, the thread-local storage is tried against the
 * layout of each release. */
#pragma once

#include "bpf/runtime/cpython/awaits.h"
#include "bpf/walk/thread_locals.h"

enum {
    CPYTHON_OWNED_BY_C = 3,
    /* On arm64, libc puts the pthread_t a little below the thread pointer. */
    CPYTHON_PTHREAD_MAX_BYTES = 4096,
    CPYTHON_STACK_MAX_BYTES = 256 << 20,
    CPYTHON_LONG_SEARCH = 32,
    CPYTHON_REST_NS = 1000000000,
};

enum cpython_phase {
    CPYTHON_BEGIN,
    CPYTHON_THREAD_LOCALS,
    CPYTHON_LISTS,
    CPYTHON_FOUND, /* no other state is looked for */
};

struct cpython_progress {
    __u64 interpreter;
    __u64 thread; /* the next in its list */
    __u64 frame;  /* the next to emit; 0 while a state is looked for */
    __u64 cframe;
    struct thread_local_search locals;
    __u32 tried;      /* threads of the list */
    __u8 phase;       /* enum cpython_phase */
    __u8 release;     /* for cpython_layout_of() */
    __u8 has_several; /* interpreters */
    __u8 owes_shim;   /* 3.11 has none, so the frame that enters is followed by one of ours */
    __u8 in_awaits;   /* the frames of suspended tasks come next */
};
_Static_assert(sizeof(struct cpython_progress) <= sizeof(((struct walk *)0)->state),
               "it lies there");

WALK_INLINE struct cpython_progress *cpython_progress_of(struct walk *walk)
{
    return (struct cpython_progress *)walk->state;
}

WALK_INLINE bool cpython_has_our_id(struct walk *walk, const struct cpython_layout *layout,
                                    __u64 state)
{
    __u64 pthread = cpython_word(walk, state + layout->thread_id);

#ifdef WALK_ARM64
    return pthread && walk->registers.thread_pointer - pthread < CPYTHON_PTHREAD_MAX_BYTES;
#else
    return pthread && pthread == walk->registers.thread_pointer;
#endif
}

/* Up to 3.12, any thread may run an interpreter with the state of the thread that made it. From
 * 3.11 the state points into the stack of the thread that runs it, which is the better evidence. */
WALK_INLINE bool cpython_runs_here(struct walk *walk, const struct cpython_layout *layout,
                                   __u64 state)
{
    const struct walk_registers *registers = &walk->registers;
    __u64 sp = registers->r[WALK_SP];
    __u64 stack_bytes = registers->stack_start - sp;

    /* Another thread's stack ends at its thread pointer. For the main thread this wraps. */
    if (registers->thread_pointer - sp < stack_bytes)
        stack_bytes = registers->thread_pointer - sp;
    if (layout->cframe_frame == CPYTHON_NO_CFRAME || stack_bytes > CPYTHON_STACK_MAX_BYTES)
        return cpython_has_our_id(walk, layout, state);
    return cpython_word(walk, state + layout->thread_frame) - sp < stack_bytes;
}

/* Moves to a state's innermost frame, and returns whether it has one. */
WALK_INLINE bool cpython_enter(struct walk *walk, const struct cpython_layout *layout, __u64 state)
{
    struct cpython_progress *at = cpython_progress_of(walk);

    cpython_awaits_of(walk)->thread = state;
    at->frame = at->cframe = cpython_word(walk, state + layout->thread_frame);
    if (layout->cframe_frame != CPYTHON_NO_CFRAME)
        at->frame = cpython_word(walk, at->cframe + layout->cframe_frame);
    return at->frame != 0;
}

/* Enters a state if it is this thread's, in the one interpreter, and has frames. */
WALK_INLINE bool cpython_try(struct walk *walk, const struct cpython_layout *layout, __u64 state)
{
    struct cpython_progress *at = cpython_progress_of(walk);

    if (!cpython_has_our_id(walk, layout, state) ||
        cpython_word(walk, state + CPYTHON_THREAD_INTERPRETER) != at->interpreter)
        return false;

    struct thread_memo *memo = walk_thread_memo(walk, WALK_RUNTIME_CPYTHON);

    if (memo)
        memo->state = state;
    if (!cpython_enter(walk, layout, state))
        return false;
    at->phase = CPYTHON_FOUND;
    return true;
}

/* A state that was guessed may be one of several that the thread has. If it leads to a list of more
 * than one interpreter, the search starts again there. */
WALK_INLINE void cpython_look_for_others(struct walk *walk, const struct cpython_layout *layout,
                                         __u64 state)
{
    struct cpython_progress *at = cpython_progress_of(walk);
    __u64 own = cpython_word(walk, state + CPYTHON_THREAD_INTERPRETER);
    __u64 runtime = cpython_word(walk, own + layout->interpreter_runtime);
    __u64 head = cpython_word(walk, runtime + layout->interpreters);

    if (!cpython_word(walk, head + layout->interpreter_next) ||
        cpython_word(walk, head + layout->interpreter_runtime) != runtime)
        return;
    at->frame = 0;
    at->has_several = true;
    at->phase = CPYTHON_LISTS;
    at->interpreter = head;
    at->thread = cpython_word(walk, head + layout->interpreter_threads);
}

/* Enters a state if it is this thread's by the layout of a release. The size that the type of the
 * innermost code or frame object declares tells the releases apart. */
WALK_FUNCTION int cpython_try_release(struct walk *walk, __u64 state, __u64 release)
{
    const struct cpython_layout *layout = walk ? cpython_layout_of(walk, release) : NULL;

    if (!layout)
        return false;

    bool is_ours =
        cpython_has_our_id(walk, layout, state) ||
        (layout->cframe_frame != CPYTHON_NO_CFRAME && cpython_runs_here(walk, layout, state));

    if (!is_ours || !cpython_enter(walk, layout, state))
        return false;

    struct cpython_progress *at = cpython_progress_of(walk);
    __u64 object = at->frame;

    if (layout->entry_rule == CPYTHON_SHIM_MARKS_ENTRY &&
        (__u8)cpython_word(walk, object + layout->frame_entry) >= CPYTHON_OWNED_BY_C)
        object = cpython_word(walk, object + layout->frame_previous);
    if (!layout->frame_bytes)
        object = cpython_word(walk, object + layout->frame_code) & ~7ULL;

    __u64 type = cpython_word(walk, object + layout->object_header + CPYTHON_OBJECT_TYPE);

    if (cpython_word(walk, type + layout->object_header + CPYTHON_TYPE_BASIC_SIZE) !=
        (__u64)(layout->frame_bytes ?: layout->code_bytes)) {
        at->frame = 0;
        return false;
    }
    at->release = release;
    at->phase = CPYTHON_FOUND;
    cpython_look_for_others(walk, layout, state);
    return true;
}

WALK_INLINE int cpython_guess(struct walk *walk)
{
    struct cpython_progress *at = cpython_progress_of(walk);

    if (!walk_next_thread_local(walk, &at->locals))
        return WALK_COMPLETE;
    for (__u32 release = 1; release <= CPYTHON_RELEASES; release++) {
        if (cpython_try_release(walk, at->locals.word, release))
            break;
    }
    return WALK_CONTINUE;
}

WALK_INLINE int cpython_begin(struct walk *walk, const struct cpython_layout *layout)
{
    struct cpython_progress *at = cpython_progress_of(walk);

    at->interpreter = cpython_word(walk, layout->interpreters);
    if (!at->interpreter)
        return WALK_COMPLETE;
    at->has_several = cpython_word(walk, at->interpreter + layout->interpreter_next) != 0;
    if (at->has_several) {
        at->phase = CPYTHON_LISTS;
        at->thread = cpython_word(walk, at->interpreter + layout->interpreter_threads);
        return WALK_CONTINUE;
    }

    const struct thread_memo *memo = walk_thread_memo(walk, WALK_RUNTIME_CPYTHON);

    at->phase = CPYTHON_THREAD_LOCALS;
    if (memo && memo->state)
        cpython_try(walk, layout, memo->state);
    return WALK_CONTINUE;
}

WALK_INLINE int cpython_search_thread_locals(struct walk *walk, const struct cpython_layout *layout)
{
    struct cpython_progress *at = cpython_progress_of(walk);

    if (walk_next_thread_local(walk, &at->locals)) {
        cpython_try(walk, layout, at->locals.word);
        return WALK_CONTINUE;
    }

    const struct thread_memo *memo = walk_thread_memo(walk, WALK_RUNTIME_CPYTHON);

    if (memo && memo->rest_until_ns > walk_time_ns())
        return WALK_COMPLETE;
    at->phase = CPYTHON_LISTS;
    at->thread = cpython_word(walk, at->interpreter + layout->interpreter_threads);
    return WALK_CONTINUE;
}

/* Looks at one thread, or moves to the next interpreter. */
WALK_INLINE int cpython_search_lists(struct walk *walk, const struct cpython_layout *layout)
{
    struct cpython_progress *at = cpython_progress_of(walk);
    __u64 state = at->thread;

    if (!state) {
        at->interpreter = cpython_word(walk, at->interpreter + layout->interpreter_next);
        if (!at->interpreter)
            return WALK_COMPLETE;
        at->thread = cpython_word(walk, at->interpreter + layout->interpreter_threads);
        return WALK_CONTINUE;
    }
    at->thread = cpython_word(walk, state + CPYTHON_THREAD_NEXT);
    if (at->has_several) {
        if (cpython_runs_here(walk, layout, state))
            cpython_enter(walk, layout, state);
    } else if (!cpython_try(walk, layout, state) && ++at->tried == CPYTHON_LONG_SEARCH) {
        struct thread_memo *memo = walk_thread_memo(walk, WALK_RUNTIME_CPYTHON);

        if (memo)
            memo->rest_until_ns = walk_time_ns() + CPYTHON_REST_NS;
    }
    return WALK_CONTINUE;
}

WALK_INLINE int cpython_find_thread(struct walk *walk, const struct cpython_layout *layout)
{
    switch (cpython_progress_of(walk)->phase) {
    case CPYTHON_BEGIN:
        return cpython_begin(walk, layout);
    case CPYTHON_THREAD_LOCALS:
        return cpython_search_thread_locals(walk, layout);
    case CPYTHON_LISTS:
        return cpython_search_lists(walk, layout);
    default:
        return WALK_COMPLETE;
    }
}
