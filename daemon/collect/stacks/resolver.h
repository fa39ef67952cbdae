/* Turns raw stacks into named frames. It finishes the walks that BPF could not, and gives BPF the
 * mappings and rows that it lacked. No call waits for a file to be read: a stack that needs one is
 * kept, so stacks can come back out of order. Each comes back exactly once. One thread only. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <systemd/sd-event.h>

#include "base/error.h"
#include "bpf/walk/walk.h"
#include "process/table.h"
#include "profile/frame.h"
#include "runtime/common/waits.h"
#include "symbols/symbolizer.h"

struct address_space;
struct bpf_object;
struct resolver;

enum stack_quality {
    STACK_COMPLETE,
    STACK_INCOMPLETE,
    STACK_TRUNCATED
};

/* Valid only during the callback. */
struct resolved_stack {
    struct process *process;
    uint64_t time_ns;
    const void *header; /* what came before the stack in its record */
    /* Outermost first: [incomplete] or [truncated] where due, user frames, then kernel frames. */
    const struct frame *const *frames;
    size_t frame_count;
    enum stack_quality quality;
    bool has_unnamed;
    bool was_hurried; /* given back before all its files were read */
    /* As in bpf/walk/label_source.h, with the last word. There may be none. */
    const uint64_t *label_words;
    size_t label_word_count;
    const char *variable; /* the global at the address that `variable_of` gave; or NULL */
};

struct resolver_options {
    /* Includes bpf/stack/stack.h, and is opened but not loaded yet. NULL in a replay. */
    struct bpf_object *object;
    const struct clock *clock;
    sd_event *event;
    struct process_table *processes;
    struct symbolizer *symbolizer; /* the resolver takes its progress callback */
    bool copy_only;                /* --unwind copy */
    unsigned disabled_runtimes;    /* a bit for each enum walk_runtime */
    void (*on_stack)(const struct resolved_stack *stack, void *data);
    void *data;
    /* Optional. An address in a record's header whose variable is to be named too; or 0. */
    uint64_t (*variable_of)(const void *header);
};

/* Sizes the object's maps and sets its constants, so call it before loading the object, and submit
 * nothing until that is done. Free the resolver before the three things that it was given. */
int resolver_new(const struct resolver_options *options, struct resolver **out,
                 struct error *error);
void resolver_free(struct resolver *resolver);

/* Takes a record that stack_output() wrote: `header_bytes` of the caller's, then the stack. Calls
 * `on_stack` at once if it can. `time_ns` is when the stack was taken, on CLOCK_MONOTONIC. Returns
 * -EINVAL, and never calls back, if the record is malformed. */
int resolver_submit(struct resolver *resolver, struct process *process, uint64_t time_ns,
                    const void *record, size_t header_bytes, size_t record_bytes);

/* Call it after each drain: it gives up on stacks that have waited too long, and frees what
 * belonged to processes that have ended. */
void resolver_tick(struct resolver *resolver);

/* Call it after each drain that has taken every record from before `drained_ns`. It closes the
 * files on volumes that only ended processes had, and returns whether it should be called again
 * soon. */
bool resolver_release_volumes(struct resolver *resolver, uint64_t drained_ns);

/* Closes every file on a volume. Call it when collection stops, after resolver_give_up(). */
void resolver_release_all_volumes(struct resolver *resolver);

/* Reads a file that is about to run. Returns false until that is done. */
bool resolver_preload(struct resolver *resolver, struct symbol_file *file);

/* New names are asked for every few seconds, unless this is called. */
void resolver_ask_now(struct resolver *resolver);

/* The time of the oldest stack that has not come back, or UINT64_MAX. */
uint64_t resolver_oldest_pending_ns(const struct resolver *resolver);

/* Calls `visit` with the header of each record whose stack has not come back. */
void resolver_visit_pending(const struct resolver *resolver,
                            void (*visit)(const void *record, void *data), void *data);

/* Gives the waiting stacks from before that time back now, with the names that are known. */
void resolver_give_up(struct resolver *resolver, uint64_t before_ns);

/* The name that the process's runtime has for a thread, valid until the next call; or NULL. */
const char *resolver_thread_name(struct resolver *resolver, struct process *process, uint32_t tid);

/* Asks the process's runtimes about a thread's wait on a futex. */
void resolver_find_lock(struct resolver *resolver, struct process *process, uint32_t tid,
                        struct runtime_wait wait, struct runtime_lock *lock);

/* The name of a runtime that the process runs, or NULL. `*problem` gets why its frames cannot be
 * read, valid until the next call, or NULL. */
const char *resolver_runtime(struct resolver *resolver, struct process *process,
                             const char **problem);

/* What that runtime's `attach` made for the process, valid until the next call; or NULL. */
const void *resolver_runtime_state(struct resolver *resolver, struct process *process,
                                   enum walk_runtime runtime);

/* What is known of the code of a process that lives, valid until the next resolver_tick(). */
struct address_space *resolver_address_space(struct resolver *resolver, struct process *process);

/* Counters, the occupancy of each table, and each runtime's state, as a new object. */
json_t *resolver_status(const struct resolver *resolver);
