/* Writes each kind of sample to the store, once its stack has been named. */
#pragma once

#include "alloc/allocs.h"
#include "collect/thread_table.h"
#include "collect/wakeups.h"

struct samples {
    const struct journal *journal;
    struct resolver *resolver;
    struct roster *roster;
    struct thread_table *threads;
    struct allocs *allocs;
    struct wakeups *wakeups; /* NULL if wakers are not recorded */
};

/* `stack->header` is a struct sample_record. */
void samples_store(const struct samples *samples, const struct resolved_stack *stack);
