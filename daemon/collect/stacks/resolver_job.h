/* One stack on its way from a record to frames. It is read at once, then walked to its end, then
 * named. The last two may each have to be tried again after a file has been read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "bpf/records/stack_record.h"
#include "collect/stacks/address_space.h"
#include "collect/stacks/resolver.h"
#include "profile/frame_pool.h"

/* A user frame: a native address that is still to be named, or what a runtime has named. */
struct job_item {
    uint64_t address; /* with `ends_group`: the group's place on the C stack, or 0 */
    const struct frame *frame;
    bool ends_group;
    uint8_t runtime; /* enum walk_runtime */
};

struct resolver_job {
    struct address_space *space;
    struct frame_pool *pool;
    uint64_t sequence;
    uint64_t time_ns;
    uint64_t kept_ns;    /* when it began to wait */
    uint64_t repeat_key; /* under which to remember its frames; or 0 */
    const uint8_t *record;
    size_t header_bytes;
    size_t record_bytes;
    size_t copy_offset;       /* in the record */
    GBytes *packed_copy;      /* in place of the record's, once the job has been kept */
    GHashTable *reads;        /* of the process, once the walk has been rehearsed */
    uint64_t awaited_address; /* whose rows the walk lacked; or 0 */
    struct raw_stack raw;     /* its `result` is WALK_MISS until the walk has ended */
    GArray *items;            /* innermost first */
    GArray *interpreter;      /* likewise, one runtime after another; NULL if none has run */
    unsigned interpreters;    /* a bit for each enum walk_runtime whose walk has run */
    uint16_t
        guessed_word_count; /* after the `word_count` of `raw`, which leaves the appendix out */
    uint16_t excerpt_word_count; /* after those */
    uint16_t first_label_word;
    uint16_t label_word_count;
    uint16_t late_word_count; /* of an interpreter walk that the host ran */
    bool is_late;             /* the host's walk has begun */
    bool was_too_late;        /* for a runtime to name a frame safely */
    bool used_jit_map;        /* whose names change with time */
    bool met_stale_mappings;  /* so BPF must be told */
};

/* Returns false if `record` is malformed. */
bool job_check(struct resolver_job *job);

/* A hash of all that the names of a checked job depend on, or 0 if that is more than its record. */
uint64_t job_repeat_key(const struct resolver_job *job);

/* Reads a checked job's words. Clear it afterwards, and keep the record until then. */
void job_read(struct resolver_job *job);
void job_clear(struct resolver_job *job);

/* Moves a job that must wait to the heap, with what it needs of its record. */
struct resolver_job *job_keep(const struct resolver_job *borrowed);
void job_free(struct resolver_job *job);
size_t job_bytes(const struct resolver_job *job);

/* Returns a reference. */
GBytes *job_stack_copy(const struct resolver_job *job);

/* Both return false if they must wait, which they never do when `force` is set. `scratch` is only
 * used during the call. `frames` gets the frames, outermost first. */
bool job_walk(struct resolver_job *job, struct walk *scratch, bool force);
bool job_name(struct resolver_job *job, bool force, GPtrArray *frames, struct resolved_stack *out);

/* Orders an interpreter's items by their groups' places, if they have any. */
void job_order_groups(GArray *items);

/* The kernel's addresses and the words of the user stack, innermost first. */
const uint64_t *job_kernel_frames(const struct resolver_job *job);
const uint64_t *job_words(const struct resolver_job *job);
