/* The interface through which a runtime's parked tasks are read: goroutines, asyncio tasks and the
 * like. A new reader is a row in task_readers.c. It only reads memory, while the process runs. */
#pragma once

#include "bpf/walk/label_source.h"
#include "profile/kind.h"
#include "runtime/common/runtime.h"
#include "unwind/host_walk.h"

/* The process to read. `file.memory` and `plan` last until `close`. */
struct task_target {
    struct runtime_target file;    /* the runtime's, or else the program */
    struct runtime_target library; /* its `symbol_count` is 0 if it is not mapped */
    struct runtime_plan *plan;     /* of the reader's runtime, or NULL */
    uint64_t *progress;            /* 0 at first, and kept from one try to the next */
};

/* One look at a process. */
struct task_round {
    unsigned wanted; /* how many tasks to look at */
    GRand *random;
    bool wants_labels;
    struct walk *walk; /* reads the process */
    /* Takes the walk's words as the stack of `weight` tasks. */
    void (*add)(struct task_round *round, enum walk_result result, bool has_labels);
    uint64_t last_stack; /* a hash of the frames that it took last */

    /* For the reader to set. */
    double weight;     /* 1 at first */
    double scale;      /* multiplies every weight; 1 at first */
    unsigned moved;    /* tasks that went on while they were read, and were dropped */
    bool changed_plan; /* so BPF must be told */
};

/* Call it before each task: it empties the walk, and forgets what that has read. */
static inline void task_round_begin_stack(struct task_round *round)
{
    struct walk *walk = round->walk;

    walk->word_count = walk->frame_count = 0;
    memset(walk->state, 0, sizeof(walk->state));
    for (size_t i = 0; i < WALK_LINES; i++)
        walk->source->lines[i].address = 0;
}

/* One of `total` places, at random within the part `index` of `count`. If the parts differ in what
 * they hold, as runs of like tasks do, this varies far less than independent draws. */
static inline uint64_t task_round_pick(struct task_round *round, uint64_t index, uint64_t count,
                                       uint64_t total)
{
    return (index * total + (uint64_t)(g_rand_double(round->random) * (double)total)) / count;
}

/* A task's named stack, outermost first. */
struct task_stack {
    const struct frame **frames;
    size_t count;
    enum wait_reason reason;
    struct frame root; /* room for a frame of the reader's own */
    char root_name[512];
};

struct task_reader {
    const char *name;           /* which its tasks have in place of a thread's */
    enum walk_runtime runtime;  /* that must be attached first; or WALK_RUNTIME_NONE */
    const char *library;        /* optional: a pattern for the path of another file that it needs */
    const char *const *symbols; /* patterns for symbol_file_find(), in both files */

    /* -ENOENT: the process has no such tasks, or not yet. -ENOTSUP comes with an error. */
    int (*open)(const struct task_target *target, void **state, struct error *error);

    /* Every parked task has the same expected weight of 1. Returns 0, or -EAGAIN if the tasks could
     * not be listed this time. */
    int (*sample)(void *state, struct task_round *round);

    /* Sets the reason, and may change the frames. Returns false for a task of the runtime's own. */
    bool (*describe)(struct task_stack *stack);

    /* Optional. Says where a running task's labels are. */
    void (*locate_labels)(const void *state, struct label_source *source);

    void (*close)(void *state);
};
