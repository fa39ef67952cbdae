/* Reads _Py_DebugOffsets, in which CPython publishes its layout from 3.13. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/runtime/cpython/layout.h"

enum {
    CPYTHON_DEBUG_WORDS = 256
};

/* `words` are the start of _PyRuntime. Returns false if they describe no layout that we can walk.
 */
bool cpython_debug_offsets_parse(const uint64_t words[CPYTHON_DEBUG_WORDS],
                                 struct cpython_layout *out);
