/* What is needed to walk and name the stacks of one process: its mappings, its runtimes and its JIT
 * map, and what BPF has been told of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "process/process.h"
#include "runtime/attachments.h"
#include "unwind/host_walk.h"
#include "unwind/modules.h"
#include "unwind/range_generations.h"
#include "unwind/walk_maps.h"

/* Shared by all address spaces. */
struct address_space_context {
    struct process_source *processes;
    struct symbolizer *symbolizer;
    struct modules *modules;
    struct walk_maps *maps;
    unsigned disabled_runtimes; /* a bit for each enum walk_runtime */
    bool copy_only;
};

struct address_space {
    const struct address_space_context *context;
    struct process *process;
    struct image *image;
    struct attachments attachments;
    size_t waiting_count; /* of its stacks */
    bool is_released;     /* it has ended, and keeps no file on a volume open */

    GHashTable *namespace_tids; /* by our IDs; made when a runtime first names a thread */
    struct jit_map *jit_map;
    uint32_t jit_revision;  /* of the image, when it was searched for a jitdump */
    uint32_t held_revision; /* of the image, when it was searched for generated code */
    bool has_jitdump;

    uint32_t generation; /* of the ranges that BPF has; or 0 */
    struct range_generations generations;
    uint64_t published_hash;
    uint32_t published_runtimes; /* the revision of `attachments` */
    /* The first in which BPF had each runtime's interpreter walk; or 0. */
    uint32_t interpreter_generations[WALK_RUNTIME_COUNT];
};

struct address_space *address_space_new(const struct address_space_context *context,
                                        struct process *process);
void address_space_free(struct address_space *space);

/* Returns NULL for anonymous memory. */
struct module *address_space_module(struct address_space *space, const struct mapping *mapping);

/* Opens the process's files now, in case it and they are gone by the time they are needed. */
void address_space_open_files(struct address_space *space);

/* Describes an address as walk_source's `find_code` does: WALK_MISS means that a file is being
 * read. With `load`, BPF gets the rows around it too. */
enum walk_result address_space_find_code(struct address_space *space, uint64_t address,
                                         uint64_t time_ns, bool load, struct walk_code *out);

/* Tells BPF the process's ranges and runtimes, if they have changed. */
void address_space_publish(struct address_space *space, uint64_t now_ns);

/* The interpreter walks that BPF ran with `generation`: a bit for each enum walk_runtime. */
unsigned address_space_interpreters(const struct address_space *space, uint32_t generation);

/* Whether BPF, walking with `generation`, may have taken `mapping` for other code. */
bool address_space_was_stale(const struct address_space *space, uint32_t generation,
                             const struct mapping *mapping);

/* Returns NULL once the process has gone, unless the map was opened before. */
struct jit_map *address_space_jit_map(struct address_space *space);

/* Opens the map now if the process has generated code, in case it has gone when names are asked. */
void address_space_hold_jit_map(struct address_space *space);

/* Closes the map, and the process's root with it. */
void address_space_close_jit_map(struct address_space *space);

/* The name that a runtime has for a thread, valid until the next call; or NULL. */
const char *address_space_thread_name(struct address_space *space, pid_t tid);

/* Asks each runtime about a thread's wait on a futex. It sets the wait's `namespace_tid`. */
void address_space_find_lock(struct address_space *space, pid_t tid, struct runtime_wait wait,
                             struct runtime_lock *lock);

/* Sets `*name` to that of the global variable at an address, valid until control returns to the
 * event loop, or to NULL. Returns false while that is being looked up. */
bool address_space_name_variable(struct address_space *space, uint64_t address, const char **name);
