/* Finds qualified names, such as `Class.method`, before CPython 3.11. There only the function
 * object has that name, and a frame does not point to its function, so the function is searched for
 * from the module's globals. */
#pragma once

#include "runtime/common/runtime.h"

struct cpython_owners;

struct cpython_owners *cpython_owners_new(const struct runtime_target *target, unsigned minor);
void cpython_owners_free(struct cpython_owners *owners);

size_t cpython_owners_bytes(const struct cpython_owners *owners);
void cpython_owners_forget(struct cpython_owners *owners);

/* The address of the string that names `code` in full, or 0. */
uint64_t cpython_owners_find(struct cpython_owners *owners, uint64_t code, uint64_t globals);
