/* Runs the walker of bpf/stack/step.h on the host, over a copy of a stack. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/walk/walk.h"
#include "process/memory.h"

enum {
    WALK_LINE_BYTES = 128,
    WALK_LINES = 32
};

struct walk_line {
    uint64_t address; /* 0 if it holds nothing */
    uint8_t bytes[WALK_LINE_BYTES];
};

struct walk_source {
    uint64_t copy_start;
    const uint8_t *copy;
    size_t copy_bytes;
    const struct process_memory *memory; /* for runtimes; may be NULL */
    const void *runtime_data[WALK_RUNTIME_COUNT];

    /* Returns WALK_CONTINUE, WALK_INCOMPLETE if the address is no code, or WALK_MISS to stop. */
    enum walk_result (*find_code)(void *data, uint64_t address, struct walk_code *out);
    void *data;

    /* If not NULL, a table from host_walk_reads_new(). Reads of `memory` are answered from it, and
     * added to it. */
    GHashTable *reads;

    /* A cache of this walk's reads of `memory`, since many frames read the same few objects. */
    struct walk_line lines[WALK_LINES];
};

/* Keeps what one walk read of the process, so that a later walk of the same stack sees the same,
 * even when the process has ended. */
GHashTable *host_walk_reads_new(void);

/* Both start from `walk->registers` and `walk->source`, and add to `walk->words`. */
void host_walk_interpreters(struct walk *walk, unsigned interpreters);
enum walk_result host_walk(struct walk *walk);
