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
};

/* Zero it to begin. */
struct attachments {
    struct attachment *by_id[WALK_RUNTIME_COUNT];
    struct process_memory *memory;
    uint32_t image_revision; /* the image's revision at the last search */
    uint32_t revision;       /* rises with each runtime that becomes ready */
};

/* `disabled` has a bit for each enum walk_runtime. Returns false while a stack of this process
 * should wait, because a runtime's file is being read. */
bool attachments_update(struct attachments *set, struct modules *modules, const struct image *image,
                        unsigned disabled, uint64_t now_ns);

void attachments_clear(struct attachments *set);

/* Returns NULL unless that runtime is ready. */
const struct attachment *attachments_get(const struct attachments *set, unsigned id);

/* The runtime that has claimed an address, or NULL. `end` gets where the answer may next change. */
const struct attachment *attachments_find(const struct attachments *set, uint64_t address,
                                          uint64_t *end);

/* The runtime that has claimed all mappings of a file, or with NULL all anonymous ones; or NULL. */
const struct attachment *attachments_owner(const struct attachments *set,
                                           const struct mapped_file *file);

/* The runtime whose interpreter walk is to run, or WALK_RUNTIME_NONE. */
enum walk_runtime attachments_interpreter(const struct attachments *set);

/* Appends an object for each runtime that was found. */
void attachments_report(const struct attachments *set, pid_t pid, json_t *list);
