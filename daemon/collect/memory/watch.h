/* One process's memory: its size, and the sources of its live memory. It stores readings of both
 * when they have changed, and a last one when the process ends. */
#pragma once

#include "collect/alloc/allocs.h"
#include "collect/memory/block_table.h"
#include "collect/memory/class_growth.h"
#include "collect/memory/go_heap.h"
#include "collect/memory/page_table.h"

/* What all watches have in common. */
struct watch_context {
    struct store_writer *writer;
    const struct timebase *timebase;
    struct process_table *processes;
    struct process_registry *registry;
    struct allocs *allocs;
    struct stack_table *stacks;
    struct page_tables pages;
    struct go_heaps go_heaps;
    bool reads_heaps;  /* false with --disable alloc */
    bool is_eager;     /* as in struct collector_options */
    uint64_t began_ns; /* of this run */
    /* Brings every watch's `blocks` up to date. */
    void (*sweep_blocks)(struct watch_context *context);
};

/* Why watches are advanced. */
enum watch_occasion {
    WATCH_TICK,   /* about once a second */
    WATCH_BUCKET, /* a bucket is about to be sealed */
    WATCH_STOP
};

struct watch {
    struct watch_context *context;
    struct process *process;

    struct store_memory size;
    uint64_t sized_ns;       /* when that was read; or 0 */
    uint64_t size_stored_ns; /* when it was last stored */
    uint64_t limit_read_ns;
    uint64_t limit_read_bytes;    /* its anonymous memory then */
    uint64_t faulted_bytes;       /* since it was first watched */
    uint64_t faulted_bytes_sized; /* as of `sized_ns` */
    void *heap_cache;             /* its runtime's */

    /* The sources. Each is NULL while it has nothing. */
    struct page_table *pages;
    struct block_table *blocks;
    uint32_t live_window; /* of the probes, if `blocks` are from source=live */
    uint64_t live_end_ns; /* 0 while they are on */
    struct go_heap *go;
    struct class_growth *classes;
    uint64_t classes_end_ns;

    bool has_sought_go;
    bool has_sought_blocks;
    bool has_go_note;
    uint32_t preload_revision; /* of its mappings, when they were searched for the library */
    uint64_t go_counted_ns;    /* its allocations are stored up to here; or 0 */
    uint64_t go_updated_ns;

    enum inuse_source read_source;
    uint64_t read_ns;       /* when its live memory was last stored; or 0 */
    uint64_t read_bytes;    /* its anonymous memory then */
    uint64_t read_faulted;  /* and its `faulted_bytes` */
    uint64_t rested_ns;     /* the next reading is no earlier, so that they cost little */
    uint32_t last_readings; /* that were stored after it had ended */
    bool has_news;          /* samples that the last reading lacks */
    bool is_urgent;         /* the next reading does not wait for a bucket's end */
};

struct watch *watch_new(struct watch_context *context, struct process *process);
void watch_free(struct watch *watch);

/* `page` is 0 if it is not known, or not anonymous. */
void watch_note_fault(struct watch *watch, const struct store_sample *sample, uint64_t page);
void watch_note_allocation(struct watch *watch, const struct store_sample *sample,
                           const struct alloc_record *record);

/* Looks for a Go runtime, unless that has been done. */
void watch_seek_go(struct watch *watch);

void watch_advance(struct watch *watch, enum watch_occasion occasion, uint64_t now_ns);

/* The parts of watch_advance(). The first returns false if the process is ending. */
bool watch_read_size(struct watch *watch, enum watch_occasion occasion, uint64_t now_ns);
void watch_store_size(struct watch *watch, uint64_t time_ns);
void watch_read_inuse(struct watch *watch, enum watch_occasion occasion, uint64_t now_ns);
void watch_store_last_inuse(struct watch *watch, uint64_t time_ns);

/* A reading that has not changed is stored again this often, so that it does not lapse. */
#define WATCH_REFRESH_NS (STORE_LEVEL_HOLD_NS * 3 / 4)

static inline uint64_t watch_anonymous_bytes(const struct watch *watch)
{
    return watch->size.bytes[MEMORY_ANONYMOUS] + watch->size.bytes[MEMORY_SWAP];
}

/* Whether any of its threads has been heard of since then. */
static inline bool watch_has_run_since(const struct watch *watch, uint64_t time_ns)
{
    return watch->process->seen_ns > time_ns;
}
