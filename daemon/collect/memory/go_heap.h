/* A Go program's own heap profile, read from its memory. Its runtime samples allocations, and
 * counts those that the collector frees, in a bucket for each stack and size. */
#pragma once

#include "collect/memory/inuse_reading.h"
#include "process/process.h"
#include "symbols/symbolizer.h"

#define GO_HEAP_OFF_NOTE                                                                           \
    "This Go program's heap sampling is off, as its linker leaves it when nothing uses the heap "  \
    "profile. Add `import _ \"net/http/pprof\"` to get live memory and allocations by stack."

enum go_heap_state {
    GO_HEAP_SEARCHING,
    GO_HEAP_ABSENT,     /* it is no Go program */
    GO_HEAP_UNREADABLE, /* it is one whose buckets were not found */
    GO_HEAP_OFF,
    GO_HEAP_ON
};

/* What all Go heaps have in common. */
struct go_heaps {
    struct symbolizer *symbolizer;
    struct stack_table *stacks;
    GHashTable *other_programs; /* a set of strings that it owns */
    size_t buckets;
    size_t waiting_bytes; /* of stacks that wait for their names */
    uint64_t overflows;   /* lists of buckets that were cut short */
};

struct go_heap;

/* Opening a program on NFS or FUSE may hang. This is true until the unwinder, which does that on
 * another thread, has it open. */
bool go_heap_must_wait(const struct process *process);

/* The process's mappings have been read. Returns NULL if it is known to be no Go program. */
struct go_heap *go_heap_open(struct go_heaps *shared, const struct process *process);
void go_heap_free(struct go_heap *heap);

enum go_heap_state go_heap_state(const struct go_heap *heap);

/* Reads the buckets again. If that fails, what was read before stands. */
void go_heap_update(struct go_heap *heap);

/* Returns false while stacks wait for their names. Until then, the two below leave those out. */
bool go_heap_name_stacks(struct go_heap *heap);

void go_heap_read(const struct go_heap *heap, struct inuse_reading *reading);

/* Stores what was allocated since the last call as `pattern`, which has the thread and the time.
 * With a NULL `writer` it is written off. */
void go_heap_store_allocations(struct go_heap *heap, struct store_sample pattern,
                               struct store_writer *writer);
