/* Finds where asyncio keeps its tasks, and draws from them. Up to 3.13 that is a WeakSet, and later
 * a list for each thread. Only the main interpreter is read. */
#pragma once

#include "bpf/runtime/cpython/walker.h"
#include "runtime/common/strata.h"

#define ASYNCIO_OFFSETS_SYMBOL SECTION_SYMBOL_PREFIX ".AsyncioDebug"

struct task_registry {
    const struct process_memory *memory;
    struct cpython_layout layout; /* with what is known of asyncio */
    uint64_t interpreter;
    uint64_t set; /* of weak references; or 0 if there are lists */
    uint64_t task_node;
    uint64_t thread_list;
    uint64_t interpreter_list; /* has the tasks of threads that have ended */
    struct strata strata;
};

/* Fails as a task reader's `open` does. */
int task_registry_open(const struct task_target *target, struct task_registry *out,
                       struct error *error);

/* Calls `visit` with about `round->wanted` tasks, and sets their weights. Returns 0, or -EAGAIN
 * if a list kept changing, or is too long for one round. */
typedef void task_registry_visitor(struct task_registry *registry, uint64_t task,
                                   struct task_round *round);
int task_registry_draw(struct task_registry *registry, struct task_round *round,
                       task_registry_visitor *visit);
