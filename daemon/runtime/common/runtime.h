/* What a language runtime provides so that its frames get names. A new one is a file here, a row in
 * runtimes.c, and a header in bpf/ (see bpf/walk/walk.h). Calls come from the collector's one
 * thread. */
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
    const struct elf_symbol *symbols; /* those of the row's `symbols` that the file defines */
    size_t symbol_count;
};

/* What the walker needs to know. It is zeroed before `attach`. */
struct runtime_plan {
    uint64_t data[WALK_RUNTIME_DATA_BYTES / 8];      /* what walk_runtime_data() returns */
    struct runtime_range ranges[RUNTIME_MAX_RANGES]; /* code that is this runtime's to handle */
    size_t range_count;
    bool owns_anonymous_code; /* so is all executable memory without a file */
    bool owns_own_file;       /* so is every mapping of the file that `matches` accepted */
    uint64_t awaited_address; /* with -EINPROGRESS: the ELF address whose name was asked for */
    char status[RUNTIME_STATUS_CHARS]; /* for `status`, such as "HotSpot 17.0.9" */
};

/* Takes sealed frames, outermost first. A frame need only be valid during the call. */
struct frame_sink {
    void (*add)(struct frame_sink *sink, const struct frame *frame);
};

struct runtime {
    const char *name; /* as in --disable */
    enum walk_runtime id;
    bool is_interpreter;        /* in place of a step */
    const char *const *symbols; /* patterns for symbol_file_find() */

    /* Whether a file that is mapped as code, such as "libjvm.so", may hold this runtime. */
    bool (*matches)(const char *basename);

    /* -EINPROGRESS: hold the sample, and try again when the plan's `awaited_address` has a
     * name. -EAGAIN: still starting, so try again at a later sample. -ENOENT: not this runtime
     * after all. After any other failure `status` shows the error, and the process keeps native
     * frames and its perf map. */
    int (*attach)(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                  struct error *error);

    /* Names what the step or prelude emitted, as any number of frames. It is called as soon as the
     * sample is drained. A frame that cannot be read is one with FRAME_UNNAMED. */
    void (*name_frame)(void *state, const struct walk_frame *raw, struct frame_sink *sink);

    /* Optional. The category of a native frame in the file that `matches` accepted. */
    enum frame_category (*categorize)(void *state, const struct frame *native);

    /* Optional. A thread's full name, valid until the next call, or NULL to keep the kernel's.
     * It is asked at every sample. */
    const char *(*thread_name)(void *state, pid_t namespace_tid);

    void (*detach)(void *state);
};

/* The address in the process of a symbol that the row asked for, or 0. */
uint64_t runtime_symbol(const struct runtime_target *target, const char *name);
