/* The interface that a language runtime implements so that its frames get names. A new runtime is a
 * folder in daemon/runtime/, a row in runtimes.c, and a walker in bpf/runtime/ (see
 * bpf/walk/walk.h). All calls come from the collector's main thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "bpf/walk/walk.h"
#include "process/memory.h"
#include "profile/frame.h"
#include "symbols/symbolizer.h"

enum {
    RUNTIME_MAX_RANGES = 16,
    RUNTIME_STATUS_CHARS = 128
};

struct runtime_range {
    uint64_t start;
    uint64_t end;
};

/* The process to attach to. Only `memory` and `file` outlive the call: they last until detach. */
struct runtime_target {
    pid_t pid;
    const struct process_memory *memory;
    struct symbol_file *file;         /* the one that `matches` accepted */
    uint64_t bias;                    /* add it to an ELF address of that file */
    const struct elf_symbol *symbols; /* those of the runtime's `symbols` that the file defines */
    size_t symbol_count;
};

/* What the walker needs to know. It is zeroed before `attach`. */
struct runtime_plan {
    uint64_t data[WALK_RUNTIME_DATA_BYTES / 8];      /* what walk_runtime_data() returns */
    struct runtime_range ranges[RUNTIME_MAX_RANGES]; /* code that this runtime handles */
    size_t range_count;
    bool owns_anonymous_code; /* it also handles all executable memory without a file */
    bool owns_own_file;       /* and every mapping of the file that `matches` accepted */
    uint64_t awaited_address; /* with -EINPROGRESS: the ELF address whose name was asked for */
    char status[RUNTIME_STATUS_CHARS]; /* for `status`, such as "HotSpot 17.0.9" */
};

/* Receives frames, outermost first, with their identities set. A frame need only be valid during
 * the call. */
struct frame_sink {
    void (*add)(struct frame_sink *sink, const struct frame *frame);
};

struct perf_map_options;
struct runtime_allocations;
struct runtime_commands;

struct runtime {
    const char *name; /* as in --disable */
    enum walk_runtime id;
    bool is_interpreter;        /* it has an interpreter walk, not a JIT step */
    const char *const *symbols; /* patterns for symbol_file_find() */

    /* Whether a file that is mapped as code, such as "libjvm.so", may hold this runtime. */
    bool (*matches)(const char *basename);

    /* -EINPROGRESS: hold the sample, and try again when the plan's `awaited_address` has a
     * name. -EAGAIN: still starting, so try again at a later sample. -ENOENT: not this runtime
     * after all. After any other failure `status` shows the error, and the process keeps native
     * frames and its perf map. */
    int (*attach)(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error);

    /* Turns one frame from the JIT step or interpreter walk into any number of named frames. It is
     * called as soon as the sample is drained. A frame that cannot be read gets FRAME_UNNAMED. */
    void (*name_frame)(void *state, const struct walk_frame *raw, struct frame_sink *sink);

    /* Optional. The category of a native frame in the file that `matches` accepted. */
    enum frame_category (*categorize)(void *state, const struct frame *native);

    /* Optional. A thread's full name, valid until the next call, or NULL to keep the kernel's.
     * It is asked at every sample. */
    const char *(*thread_name)(void *state, pid_t namespace_tid);

    void (*detach)(void *state);

    /* Optional. Its own allocation probe, as allocations.h describes. */
    const struct runtime_allocations *allocations;

    /* Optional. How `pilotlight run` starts it, as command.h describes. */
    const struct runtime_commands *commands;

    /* Optional. Writes /tmp/perf-PID.map for `pilotlight perf-map`, without a collector. */
    int (*write_perf_map)(pid_t pid, const struct process_memory *memory,
                          const struct perf_map_options *options, struct error *error);
};

/* The address in the process of one of the runtime's `symbols`, or 0. */
uint64_t runtime_symbol(const struct runtime_target *target, const char *name);
