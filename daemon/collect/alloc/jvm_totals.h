/* What each of a JVM's threads has allocated, by its own counter, beyond what the store was told.
 */
#pragma once

#include "runtime/hotspot/jvm.h"

struct jvm_totals;

/* Counts from now. `jvm` is borrowed. */
struct jvm_totals *jvm_totals_new(const struct jvm *jvm, pid_t pid);
void jvm_totals_free(struct jvm_totals *totals);

/* Thread IDs are those of our own PID namespace. */
void jvm_totals_note_stored(struct jvm_totals *totals, pid_t tid, uint64_t bytes);

/* Calls `visit` for each thread with bytes that are not stored yet, and takes them as stored. With
 * a NULL `visit` they are written off. Returns the number of threads. */
typedef void jvm_totals_fn(pid_t tid, uint64_t bytes, void *data);
size_t jvm_totals_settle(struct jvm_totals *totals, jvm_totals_fn *visit, void *data);
