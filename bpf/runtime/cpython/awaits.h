/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lists the frames of suspended asyncio tasks, innermost first: a task's chain of awaits, then that
 * of the task which awaits it, and so on. Each call takes one step.
 *
 * A task that awaits a future puts its wake-up among the future's callbacks. gather(), wait(),
 * wait_for() and shield() put a callback there that refers to a future of their own, which the
 * task awaits instead. A TaskGroup's callback leads to the task that entered it. */
#pragma once

#include "bpf/runtime/cpython/layout.h"

enum {
    AWAITS_MAX_FRAMES = 64, /* of one task */
    AWAITS_MAX_HOPS = 16,   /* from future to future */
    AWAITS_MAX_CALLBACKS = 4,
    AWAITS_MAX_ITEMS = 12,
    AWAITS_MAX_LOOPS = 8, /* that run a task at the same moment */
    CPYTHON_OWNED_BY_GENERATOR = 1,
};

/* From the end of an object's header. These are the same from 3.11 to 3.15. */
enum {
    CPYTHON_TYPE_NAME = 8,
    CPYTHON_TYPE_ITEM_SIZE = 24,
    CPYTHON_LIST_ITEMS = 8,
    CPYTHON_DICT_KEYS = 16,
    CPYTHON_FUNCTION_CLOSURE = 56,
    CPYTHON_METHOD_SELF = 8, /* of a bound method, and of a built-in one */
    CPYTHON_PARTIAL_ARGUMENTS = 8,
    CPYTHON_FUTURE_CALLBACK = 8,
    CPYTHON_FUTURE_MORE_CALLBACKS = 24,
};

enum {
    CPYTHON_KEYS_INDEX_SHIFT = 9, /* a byte: the logarithm of the size of the index */
    CPYTHON_KEYS_COUNT = 24,
    CPYTHON_KEYS_INDEX = 32,
    CPYTHON_STATE_BEFORE_FRAME = 5, /* a generator's state is this far before its frame */
    CPYTHON_FRAME_STACK = 64,       /* the value stack's height; from 3.14, its top */
    CPYTHON_FRAME_LOCALS = 72,
};

/* The first eight letters of types' names. */
#define CPYTHON_NAME(a, b, c, d, e, f, g, h)                                                       \
    ((a) | (b) << 8 | (c) << 16 | (__u64)(d) << 24 | (__u64)(e) << 32 | (__u64)(f) << 40 |         \
     (__u64)(g) << 48 | (__u64)(h) << 56)
#define CPYTHON_COROUTINE CPYTHON_NAME('c', 'o', 'r', 'o', 'u', 't', 'i', 'n')
#define CPYTHON_GENERATOR CPYTHON_NAME('g', 'e', 'n', 'e', 'r', 'a', 't', 'o')
#define CPYTHON_ASYNC_GENERATOR CPYTHON_NAME('a', 's', 'y', 'n', 'c', '_', 'g', 'e')
#define CPYTHON_FUNCTION CPYTHON_NAME('f', 'u', 'n', 'c', 't', 'i', 'o', 'n')
#define CPYTHON_PARTIAL CPYTHON_NAME('f', 'u', 'n', 'c', 't', 'o', 'o', 'l')
#define CPYTHON_TASK_GROUP CPYTHON_NAME('T', 'a', 's', 'k', 'G', 'r', 'o', 'u')
#define CPYTHON_FUTURE CPYTHON_NAME('_', 'a', 's', 'y', 'n', 'c', 'i', 'o')
#define CPYTHON_GATHERING CPYTHON_NAME('_', 'G', 'a', 't', 'h', 'e', 'r', 'i')

enum awaits_phase {
    AWAITS_DONE,
    AWAITS_DESCEND,  /* from `object` to what it awaits */
    AWAITS_LIST,     /* the caller takes `frames`, the last first */
    AWAITS_CALLBACK, /* of `future` */
    /* The items of that callback: */
    AWAITS_CELLS,
    AWAITS_ARGUMENTS,
    AWAITS_ATTRIBUTES,
};

struct cpython_awaits {
    __u64 thread; /* its state */
    __u64 future; /* whose awaiter is looked for next */
    __u64 task_type;
    __u64 object; /* or the next item */
    __u32 phase;  /* enum awaits_phase */
    __u32 hops;
    __u32 callback;
    __u32 count; /* of `frames`, or of the items that are left */
    __u32 is_cut;
    __u64 frames[AWAITS_MAX_FRAMES];
};
_Static_assert(sizeof(struct cpython_awaits) <= sizeof(((struct walk *)0)->more_state),
               "it lies there");

WALK_INLINE struct cpython_awaits *cpython_awaits_of(struct walk *walk)
{
    return (struct cpython_awaits *)walk->more_state;
}

WALK_INLINE __u64 cpython_member(struct walk *walk, const struct cpython_layout *layout,
                                 __u64 object, int offset)
{
    return object ? cpython_word(walk, object + layout->object_header + offset) : 0;
}

WALK_INLINE __u64 cpython_type_name(struct walk *walk, const struct cpython_layout *layout,
                                    __u64 object)
{
    __u64 type = cpython_member(walk, layout, object, CPYTHON_OBJECT_TYPE);

    return type ? cpython_word(walk, cpython_member(walk, layout, type, CPYTHON_TYPE_NAME)) : 0;
}

/* The address of a tuple's first item. */
WALK_INLINE __u64 cpython_items(struct walk *walk, const struct cpython_layout *layout, __u64 tuple)
{
    __u64 type = cpython_member(walk, layout, tuple, CPYTHON_OBJECT_TYPE);

    return tuple + cpython_member(walk, layout, type, CPYTHON_TYPE_BASIC_SIZE);
}

/* The address of an instance's attributes, while it has no dictionary. */
WALK_INLINE __u64 cpython_attributes(struct walk *walk, const struct cpython_layout *layout,
                                     __u64 object)
{
    if (layout->minor == 11)
        return cpython_word(walk, object - 32);
    return layout->minor == 12 ? cpython_word(walk, object - 24) + 1
                               : object + layout->object_header + 8;
}

WALK_INLINE __u64 cpython_dict_entries(struct walk *walk, __u64 keys)
{
    return keys + CPYTHON_KEYS_INDEX +
           (1ULL << (cpython_word(walk, keys + CPYTHON_KEYS_INDEX_SHIFT) & 63));
}

WALK_INLINE __u64 cpython_generator_frame(const struct cpython_layout *layout, __u64 generator)
{
    return generator + layout->object_header + (layout->minor == 11 ? 64 : 56);
}

WALK_INLINE bool cpython_is_suspended(struct walk *walk, const struct cpython_layout *layout,
                                      __u64 frame)
{
    __u8 state = cpython_word(walk, frame - CPYTHON_STATE_BEFORE_FRAME);

    if (layout->minor >= 15)
        return state >= 1 && state <= 3;
    return state == 0xff || (layout->minor >= 13 && state == 0xfe);
}

/* What a suspended frame awaits. It is on top of the value stack, from 3.15 under an index. */
WALK_INLINE __u64 cpython_awaited(struct walk *walk, const struct cpython_layout *layout,
                                  __u64 frame)
{
    __u64 stack = cpython_word(walk, frame + CPYTHON_FRAME_STACK);

    if (layout->minor < 14)
        stack = frame + CPYTHON_FRAME_LOCALS + 8ULL * (__u32)stack;
    return cpython_word(walk, stack - (layout->minor >= 15 ? 16 : 8)) & ~7ULL;
}

/* The future that a task awaits. */
WALK_INLINE __u64 cpython_waiter(struct walk *walk, const struct cpython_layout *layout, __u64 task)
{
    return task ? cpython_word(walk, task + layout->task_coroutine - 8) : 0;
}

WALK_INLINE void cpython_awaits_enter(struct walk *walk, const struct cpython_layout *layout,
                                      __u64 task)
{
    struct cpython_awaits *at = cpython_awaits_of(walk);

    at->phase = ++at->hops > AWAITS_MAX_HOPS ? AWAITS_DONE : AWAITS_DESCEND;
    at->future = task;
    at->task_type = cpython_member(walk, layout, task, CPYTHON_OBJECT_TYPE);
    at->object = cpython_word(walk, task + layout->task_coroutine);
    at->callback = at->count = 0;
}

/* Enters the task that `callback` wakes, if that awaits `future`. */
WALK_INLINE bool cpython_awaits_try(struct walk *walk, const struct cpython_layout *layout,
                                    __u64 future, __u64 callback)
{
    __u64 task = cpython_member(walk, layout, callback, CPYTHON_METHOD_SELF);

    if (!task || cpython_waiter(walk, layout, task) != future)
        return false;
    cpython_awaits_enter(walk, layout, task);
    return true;
}

/* Objects of these types without room for a frame are wrappers, such as async_generator_asend. */
WALK_INLINE void cpython_awaits_descend(struct walk *walk, const struct cpython_layout *layout)
{
    struct cpython_awaits *at = cpython_awaits_of(walk);
    __u64 name = cpython_type_name(walk, layout, at->object);
    __u64 type = cpython_member(walk, layout, at->object, CPYTHON_OBJECT_TYPE);
    __u64 frame = cpython_generator_frame(layout, at->object);
    __u64 count = at->count;

    at->phase = count ? AWAITS_LIST : AWAITS_DONE;
    if (name != CPYTHON_COROUTINE && name != CPYTHON_GENERATOR && name != CPYTHON_ASYNC_GENERATOR)
        return;
    if (!cpython_member(walk, layout, type, CPYTHON_TYPE_ITEM_SIZE)) {
        at->object = cpython_member(walk, layout, at->object, 0);
        at->phase = AWAITS_DESCEND;
    } else if (count >= AWAITS_MAX_FRAMES) {
        at->is_cut = true;
    } else if (cpython_is_suspended(walk, layout, frame)) {
        at->frames[at->count++ % AWAITS_MAX_FRAMES] = frame;
        at->object = cpython_awaited(walk, layout, frame);
        at->phase = AWAITS_DESCEND;
    }
}

/* Returns 0 past the last. After the first, a future's callbacks are a list of pairs. */
WALK_INLINE __u64 cpython_callback(struct walk *walk, const struct cpython_layout *layout,
                                   __u64 future, __u64 index)
{
    if (!index)
        return cpython_member(walk, layout, future, CPYTHON_FUTURE_CALLBACK);

    __u64 list = cpython_member(walk, layout, future, CPYTHON_FUTURE_MORE_CALLBACKS);

    if (index > cpython_member(walk, layout, list, CPYTHON_LENGTH))
        return 0;

    __u64 pair =
        cpython_word(walk, cpython_member(walk, layout, list, CPYTHON_LIST_ITEMS) + 8 * index - 8);

    return cpython_word(walk, cpython_items(walk, layout, pair));
}

WALK_INLINE void cpython_awaits_open_callback(struct walk *walk,
                                              const struct cpython_layout *layout)
{
    struct cpython_awaits *at = cpython_awaits_of(walk);
    __u64 callback = cpython_callback(walk, layout, at->future, at->callback);

    if (++at->callback > AWAITS_MAX_CALLBACKS) {
        at->phase = AWAITS_DONE;
        return;
    }
    if (!callback || cpython_awaits_try(walk, layout, at->future, callback))
        return;

    __u64 name = cpython_type_name(walk, layout, callback);

    if (name == CPYTHON_FUNCTION || name == CPYTHON_PARTIAL) {
        bool is_function = name == CPYTHON_FUNCTION;
        __u64 tuple =
            cpython_member(walk, layout, callback,
                           is_function ? CPYTHON_FUNCTION_CLOSURE : CPYTHON_PARTIAL_ARGUMENTS);
        __u64 count = cpython_member(walk, layout, tuple, CPYTHON_LENGTH);

        at->object = cpython_items(walk, layout, tuple);
        at->count = count < AWAITS_MAX_ITEMS ? count : AWAITS_MAX_ITEMS;
        at->phase = is_function ? AWAITS_CELLS : AWAITS_ARGUMENTS;
        return;
    }

    __u64 self = cpython_member(walk, layout, callback, CPYTHON_METHOD_SELF);

    if (cpython_type_name(walk, layout, self) == CPYTHON_TASK_GROUP) {
        at->object = cpython_attributes(walk, layout, self);
        at->count = AWAITS_MAX_ITEMS;
        at->phase = AWAITS_ATTRIBUTES;
    }
}

WALK_INLINE void cpython_awaits_try_item(struct walk *walk, const struct cpython_layout *layout)
{
    struct cpython_awaits *at = cpython_awaits_of(walk);

    if (!at->count) {
        at->phase = AWAITS_CALLBACK;
        return;
    }

    __u64 item = cpython_word(walk, at->object);

    at->object += 8;
    at->count--;
    if (at->phase == AWAITS_CELLS)
        item = cpython_member(walk, layout, item, 0);
    if (!item || item == at->future)
        return;

    bool is_task = cpython_member(walk, layout, item, CPYTHON_OBJECT_TYPE) == at->task_type;

    /* A task in a closure need not await this one. */
    if (is_task || at->phase == AWAITS_ATTRIBUTES) {
        if (is_task && at->phase == AWAITS_ATTRIBUTES)
            cpython_awaits_enter(walk, layout, item);
        return;
    }

    __u64 name = cpython_type_name(walk, layout, item);

    if (name == CPYTHON_FUTURE || name == CPYTHON_GATHERING) {
        at->future = item;
        at->callback = 0;
        at->phase = ++at->hops > AWAITS_MAX_HOPS ? AWAITS_DONE : AWAITS_CALLBACK;
    }
}

/* For any phase but AWAITS_DONE and AWAITS_LIST. */
WALK_FUNCTION int cpython_awaits_step(struct walk *walk)
{
    const struct cpython_layout *layout = walk ? cpython_layout_of(walk, 0) : NULL;

    if (!layout)
        return false;
    if (cpython_awaits_of(walk)->phase == AWAITS_DESCEND)
        cpython_awaits_descend(walk, layout);
    else if (cpython_awaits_of(walk)->phase == AWAITS_CALLBACK)
        cpython_awaits_open_callback(walk, layout);
    else
        cpython_awaits_try_item(walk, layout);
    return true;
}

/* In AWAITS_LIST. */
WALK_INLINE __u64 cpython_awaits_take_frame(struct walk *walk)
{
    struct cpython_awaits *at = cpython_awaits_of(walk);

    if (--at->count == 0)
        at->phase = AWAITS_CALLBACK;
    return at->frames[at->count % AWAITS_MAX_FRAMES];
}

WALK_INLINE bool cpython_task_has_frame(struct walk *walk, const struct cpython_layout *layout,
                                        __u64 task, __u64 frame)
{
    return task && cpython_generator_frame(
                       layout, cpython_word(walk, task + layout->task_coroutine)) == frame;
}

/* If `frame` is the outermost of the running task, goes on to the task that awaits it. Up to 3.13
 * the running tasks are the values of a dictionary, whose last entries are the newest. */
WALK_FUNCTION int cpython_awaits_begin(struct walk *walk, __u64 frame)
{
    const struct cpython_layout *layout = walk ? cpython_layout_of(walk, 0) : NULL;

    if (!layout)
        return false;

    struct cpython_awaits *at = cpython_awaits_of(walk);
    __u64 keys = cpython_member(walk, layout, layout->running_tasks, CPYTHON_DICT_KEYS);

    at->count = 1;
    at->object = at->thread + layout->thread_task;
    if (keys) {
        at->count = cpython_word(walk, keys + CPYTHON_KEYS_COUNT);
        at->object = cpython_dict_entries(walk, keys) + 24ULL * at->count - 8;
    }
    for (__u32 i = 0; i < AWAITS_MAX_LOOPS && i < at->count; i++) {
        at->future = cpython_word(walk, at->object - 24ULL * i);
        if (cpython_task_has_frame(walk, layout, at->future, frame)) {
            at->task_type = cpython_member(walk, layout, at->future, CPYTHON_OBJECT_TYPE);
            at->phase = AWAITS_CALLBACK;
            at->hops = at->callback = at->is_cut = 0;
            return true;
        }
    }
    return false;
}
