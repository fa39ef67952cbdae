/* Finds what each thread has allocated beyond what the store was told, in a runtime that counts
 * bytes by thread. That makes totals exact although the probe is attached only part of the time. */
#pragma once

#include <glib.h>

#include "runtime/common/allocations.h"

struct thread_totals;

/* Counts from now. `heap` is from the runtime's `open`, and is borrowed. */
struct thread_totals *thread_totals_new(const struct runtime_allocations *runtime, const void *heap,
                                        pid_t pid);
void thread_totals_free(struct thread_totals *totals);

/* Thread IDs are those of our own PID namespace. */
void thread_totals_note_stored(struct thread_totals *totals, pid_t tid, uint64_t bytes);

/* Calls `visit` for each thread with bytes that are not stored yet, and takes them as stored. With
 * a NULL `visit` they are written off. Returns the number of threads. */
typedef void thread_totals_fn(pid_t tid, uint64_t bytes, void *data);
size_t thread_totals_settle(struct thread_totals *totals, thread_totals_fn *visit, void *data);
