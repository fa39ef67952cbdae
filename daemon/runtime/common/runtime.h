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
#include "runtime/common/excerpts.h"
#include "runtime/common/waits.h"
#include "symbols/symbolizer.h"

enum {
    RUNTIME_MAX_RANGES = 64,
    RUNTIME_STATUS_CHARS = 128
};

/* A runtime may have ranges of both roles. */
enum runtime_range_role {
    RANGE_JIT,       /* its JIT step unwinds a frame here */
    RANGE_EVALUATOR, /* a native frame here runs a group of its interpreter walk's frames */
};

struct runtime_range {
    uint64_t start;
    uint64_t end;
    enum runtime_range_role role;
};

/* The process to attach to. Only `memory` and `file` outlive the call: they last until detach. */
struct runtime_target {
    pid_t pid;
    const struct process_memory
        *memory;                      /* NULL only with `is_guessed`, once the process has ended */
    struct symbol_file *file;         /* the one that defines a marker */
    const char *path;                 /* of that file */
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
    bool owns_foreign_files;  /* and with that, the code of files that are no ELF */
    bool owns_own_file;       /* and every mapping of the target's file */
    bool needs_all_rows; /* of that file in BPF, since the host cannot finish a walk from there */
    uint64_t awaited_address; /* with -EINPROGRESS: the ELF address whose name was asked for */
    char status[RUNTIME_STATUS_CHARS]; /* for `status`, such as "HotSpot 17.0.9" */
};

/* Receives frames, outermost first, with their identities set. A frame need only be valid during
 * the call. */
struct frame_sink {
    void (*add)(struct frame_sink *sink, const struct frame *frame);
    uint64_t time_ns; /* of the sample, on CLOCK_MONOTONIC */
    bool is_late;     /* the raw frame is from the host's walk, which read memory after that time */
    struct excerpts excerpts; /* that came with the sample */
    bool was_too_late;        /* for the runtime to set, if only lateness left the frame unnamed */
};

struct label_source;
struct perf_map_options;
struct runtime_allocations;
struct runtime_commands;

struct runtime {
    const char *name; /* as in --disable */
    enum walk_runtime id;
    enum frame_kind language; /* of its interpreter walk's frames, if it has one */
    /* It is one of WALK_GUESSED_RUNTIMES, so it can name the frames of a process that has ended. */
    bool is_guessed;

    /* Both lists end with NULL. A file that defines one of `markers` is offered to `attach`,
     * whatever its name. Every file is searched for them, so they are few, and are whole names. */
    const char *const *markers;
    const char *const *foreign_markers; /* optional: other rows' markers that rule a file out */
    const char *const *symbols;         /* patterns for symbol_file_find(), in such a file */

    /* -EINPROGRESS: hold the sample, and try again when the plan's `awaited_address` has a
     * name. -EAGAIN: still starting, so try again at a later sample. -ENOENT: not this runtime
     * after all. After any other failure `status` shows the error, and the process keeps native
     * frames and its perf map. */
    int (*attach)(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error);

    /* Turns one frame from the JIT step or interpreter walk into any number of named frames. It is
     * called as soon as the sample is drained. A frame that cannot be read gets FRAME_UNNAMED. */
    void (*name_frame)(void *state, const struct walk_frame *raw, struct frame_sink *sink);

    /* Optional. Called when the process's code mappings have changed. It may change the plan's
     * ranges and data, and returns whether it did. */
    bool (*refresh)(void *state, struct runtime_plan *plan);

    /* Optional. The size of what `name_frame` has cached, and a call that empties those caches.
     * They keep all processes' caches together under one bound. */
    size_t (*cache_bytes)(const void *state);
    void (*forget)(void *state);

    /* Optional. The category of a native frame in the target's file. */
    enum frame_category (*categorize)(void *state, const struct frame *native);

    /* Optional. A thread's full name, valid until the next call, or NULL to keep the kernel's.
     * It is asked at every sample. */
    const char *(*thread_name)(void *state, pid_t namespace_tid);

    /* Optional. Says where the labels are that the runtime itself gives a sample. */
    void (*locate_labels)(const void *state, struct label_source *source);

    void (*detach)(void *state);

    /* Optional. What its threads wait for, as waits.h describes. */
    const struct runtime_waits *waits;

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

/* Where one of them lies. It is empty if the file lacks the symbol. */
struct runtime_range runtime_symbol_range(const struct runtime_target *target, const char *name,
                                          enum runtime_range_role role);

/* Leaves out a range that is empty, or past the limit. */
void runtime_add_range(struct runtime_plan *plan, struct runtime_range range);

/* Returns 0 on x86-64, and otherwise says that the runtime is not read here. */
int runtime_require_x86(const char *title, struct error *error);

/* Where glibc keeps a thread's value for a pthread key, from the thread pointer. Returns 0 for a
 * key past the first 32. */
uint32_t runtime_key_slot(uint32_t key);
