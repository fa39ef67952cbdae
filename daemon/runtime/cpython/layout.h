/* Finds the layout of a process's CPython. */
#pragma once

#include "bpf/runtime/cpython/walker.h"
#include "runtime/common/runtime.h"

/* Detects the version, and fills in its layout. -ENOTSUP for a version or build that we cannot
 * read. */
int cpython_layout_detect(const struct runtime_target *target, struct cpython_layout *layout,
                          struct error *error);

/* Whether BPF read the same fields by a release's layout as it would have by the process's. */
bool cpython_layout_agrees(const struct cpython_layout *layout,
                           const struct cpython_layout *release);
