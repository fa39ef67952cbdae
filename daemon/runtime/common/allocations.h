/* What a runtime provides if its allocations can be probed, and its heap be read. */
#pragma once

#include "bpf/records/alloc_targets.h"
#include "runtime/common/runtime.h"

/* `thread` is any number that tells two threads with one ID apart. `namespace_tid` is the ID in the
 * process's own PID namespace, and `bytes` is all that the thread has ever allocated. */
typedef void runtime_thread_total_fn(uint64_t thread, pid_t namespace_tid, uint64_t bytes,
                                     void *data);

/* A function that the runtime calls when an allocation does not fit in its thread's buffer. Its
 * first argument is the class, and the others count from 0. */
struct runtime_refill {
    const char *pattern;
    uint8_t size_argument;
    uint8_t weight_argument; /* the bytes that the call stands for */
};

struct runtime_heap_size {
    uint64_t used_bytes; /* after the last collection */
    uint64_t limit_bytes;
};

/* The live objects of one type. */
struct runtime_type_total {
    uint64_t count;
    uint64_t bytes;
};

struct runtime_allocations {
    const struct runtime_refill *refills; /* ends with a NULL pattern */
    /* Given what `open` made: NULL, or what those do not see. */
    const char *(*refills_caveat)(const void *heap);

    const char *provider; /* of the USDT, which is fired for every allocation */
    const char *probe;
    uint8_t size_argument;
    uint8_t type_argument; /* the address of the type's name; the next is its length */

    /* How the paths end of the file that has the probe, and of one that is mapped before it. */
    const char *library;
    const char *launcher;
    const char *without_library; /* the messages for a process without the file, or the probe */
    const char *without_probe;
    const char *without_flag; /* these two are for a file that has no refills either */

    /* The flag that makes the runtime fire its probe, the program that takes it as an argument,
     * and the environment variable that passes it to any other. */
    const char *flag;
    const char *program;
    const char *flags_variable;

    /* Frames inside the innermost of this kind are the runtime's own path to its probe. */
    enum frame_kind frame_kind;

    /* Works without `attach`, so also with the runtime's frames disabled. `*heap` is for g_free(),
     * and borrows the target's memory. `*fires_probe` gets whether the USDT is switched on. */
    int (*open)(const struct runtime_target *target, void **heap, struct alloc_runtime *for_bpf,
                bool *fires_probe, struct error *error);
    void (*visit_threads)(const void *heap, runtime_thread_total_fn *visit, void *data);

    /* The name to show for a type as the probe spells it, for g_free(). */
    char *(*type_name)(const char *bytes, size_t size_bytes);

    /* `state` is what `attach` made. `*cache` starts as NULL, and is for g_free(). Returns false if
     * the size is not known, as before the first collection. */
    bool (*read_heap_size)(const void *state, void **cache, struct runtime_heap_size *size);

    /* Given what `attach` made: NULL, or why `take_histogram` must not be tried. */
    const char *(*refuse_histogram)(const void *state);
    /* Has the process count its live objects, which pauses it. `*types` gets a struct
     * runtime_type_total for each type's name. It blocks until then, or until `cancel_fd` can be
     * read. Call it in a thread that ends afterwards, since it takes the process's user. */
    int (*take_histogram)(pid_t pid, int pidfd, int cancel_fd, GHashTable **types,
                          struct error *error);
};
