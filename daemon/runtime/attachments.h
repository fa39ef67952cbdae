/* The runtimes of one process: finds them among its mappings, and attaches to them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "process/image.h"
#include "runtime/runtimes.h"
#include "unwind/modules.h"

enum attachment_phase {
    ATTACHMENT_ABSENT,
    ATTACHMENT_STARTING,
    ATTACHMENT_READY,
    ATTACHMENT_FAILED
};

struct attachment {
    enum attachment_phase phase;
    const struct runtime *runtime;
    struct mapping mapping; /* of the runtime's file */
    uint64_t retry_ns;
    uint64_t first_try_ns;
    void *state;
    struct runtime_plan plan;
    struct error error;
    bool has_failed; /* with an earlier file, whose error stands if this one is not the runtime */
};

/* Zero it, and set `disabled`, to begin. */
struct attachments {
    unsigned disabled; /* a bit for each enum walk_runtime */
    struct attachment *by_id[WALK_RUNTIME_COUNT];
    struct process_memory *memory;
    GArray *offers;          /* the files that have been offered to a runtime; or NULL */
    uint32_t found_count;    /* rises with each file that is tried */
    uint32_t image_revision; /* the image's revision at the last update */
    uint32_t revision;       /* rises when a runtime becomes ready, or changes its plan */
};

/* Looks for runtimes in the file of a mapping, whose module is ready. Returns false if the file's
 * code cannot be walked yet: either it is being read, or `found_count` has risen and
 * attachments_update() must attach. */
bool attachments_examine(struct attachments *set, const struct image *image,
                         const struct mapping *mapping, struct module *module);

/* Attaches to the runtimes that have been found. Returns false while a stack of this process should
 * wait, because a runtime's file is being read. */
bool attachments_update(struct attachments *set, struct modules *modules, const struct image *image,
                        uint64_t now_ns);

void attachments_clear(struct attachments *set);

/* Whether a runtime has been found in the file, and its first try at attaching is still to end. */
bool attachments_are_awaited(const struct attachments *set, const struct mapped_file *file);

/* Whether a runtime has been found that may soon claim generated code. */
bool attachments_are_starting(const struct attachments *set);

/* Whether a runtime that is ready has claimed any code for its JIT step. */
bool attachments_have_jit(const struct attachments *set);

/* Returns NULL unless that runtime is ready. */
const struct attachment *attachments_get(const struct attachments *set, unsigned id);

/* The runtime that has claimed an address in that role, or NULL. `end` gets where the answer may
 * next change. */
const struct attachment *attachments_find(const struct attachments *set,
                                          enum runtime_range_role role, uint64_t address,
                                          uint64_t *end);

/* The runtime that has claimed all mappings of a file, or with NULL all anonymous ones; or NULL. */
const struct attachment *attachments_owner(const struct attachments *set,
                                           const struct mapped_file *file);

/* A bit for each enum walk_runtime whose interpreter walk is to run. */
unsigned attachments_interpreters(const struct attachments *set);

/* The size of the runtimes' caches of names, and a call that empties them. */
size_t attachments_cache_bytes(const struct attachments *set);
void attachments_forget(struct attachments *set);

/* Appends an object for each runtime that was found. */
void attachments_report(const struct attachments *set, pid_t pid, json_t *list);
