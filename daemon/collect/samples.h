/* Writes each kind of sample to the store, once its stack has been named. */
#pragma once

#include "collect/inspect/inspector.h"
#include "collect/memory/watcher.h"
#include "collect/threads/thread_table.h"
#include "collect/threads/wait_judge.h"
#include "collect/threads/wakeups.h"

struct samples {
    struct store_writer *writer;
    const struct timebase *timebase;
    struct resolver *resolver;
    struct process_registry *registry;
    struct thread_table *threads;
    struct wait_judge *judge;
    struct allocs *allocs;
    struct memory_watcher *memory;
    struct inspector *inspector; /* may be NULL */
    struct wakeups *wakeups;     /* NULL if wakers are not recorded */
};

/* `stack->header` is a struct sample_record. */
void samples_store(const struct samples *samples, const struct resolved_stack *stack);
