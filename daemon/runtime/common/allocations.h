/* What a runtime provides if it reports its allocations through a USDT probe of its own. */
#pragma once

#include "bpf/records/alloc_targets.h"
#include "runtime/common/runtime.h"

/* `thread` is any number that tells two threads with one ID apart. `namespace_tid` is the ID in the
 * process's own PID namespace, and `bytes` is all that the thread has ever allocated. */
typedef void runtime_thread_total_fn(uint64_t thread, pid_t namespace_tid, uint64_t bytes,
                                     void *data);

struct runtime_allocations {
    const char *provider; /* of the probe */
    const char *probe;
    uint8_t size_argument;
    uint8_t type_argument; /* the address of the type's name; the next is its length */

    /* How the paths end of the file that has the probe, and of one that is mapped before it. */
    const char *library;
    const char *launcher;
    const char *without_library; /* the messages for a process without the file, or the probe */
    const char *without_probe;

    /* The flag that makes the runtime fire its probe, the program that takes it as an argument,
     * and the environment variable that passes it to any other. */
    const char *flag;
    const char *program;
    const char *flags_variable;

    /* Frames inside the innermost of this kind are the runtime's own path to its probe. */
    enum frame_kind frame_kind;

    /* Given what `attach` made: NULL if the probe fires, or else what the user has to do. */
    const char *(*advice)(const void *state);

    /* Works without `attach`, so also with the runtime's frames disabled. `*heap` is for g_free(),
     * and borrows the target's memory. -ENOTSUP means that the probe does not fire. */
    int (*open)(const struct runtime_target *target, void **heap, struct alloc_runtime *for_bpf,
                struct error *error);
    void (*visit_threads)(const void *heap, runtime_thread_total_fn *visit, void *data);

    /* The name to show for a type as the probe spells it, for g_free(). */
    char *(*type_name)(const char *bytes, size_t size_bytes);
};
