/* Finds the GIL, or the lock object, behind a futex. Any release's GIL is found. Other locks are
 * named from 3.11, and their holders are found up to 3.13. */
#pragma once

#include "runtime/common/waits.h"
#include "runtime/cpython/layout.h"

struct cpython_locks;

/* Returns one allocation, for g_free(). `layout` must outlive it. */
struct cpython_locks *cpython_locks_new(const struct runtime_target *target,
                                        const struct cpython_layout *layout);

void cpython_locks_find(struct cpython_locks *locks, const struct runtime_wait *wait,
                        struct runtime_lock *lock);
