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

/* One record on its way to the store. */
struct sample {
    const struct resolved_stack *resolved;
    const struct sample_record *record;
    struct tracked_thread *thread;
    struct store_thread stored; /* with the name that the thread had then */
    struct store_stack stack;
    const struct label_set *labels;
    bool was_hurried;
};

/* `stack->header` is a struct sample_record. */
void samples_store(const struct samples *samples, const struct resolved_stack *stack);
