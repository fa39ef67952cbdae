/* Where each version of CPython keeps what we read. */
#pragma once

#include "bpf/runtime/cpython/walker.h"
#include "runtime/common/runtime.h"

struct cpython_layout {
    unsigned minor;
    struct cpython_offsets walk;
    uint16_t code_file;
    uint16_t code_lines;
    uint16_t code_first_line;
    uint16_t object_size; /* the length of a string, a tuple or bytes */
    uint16_t bytes_data;
    uint16_t string_state;
    uint16_t string_kind_shift;
    uint16_t ascii_data;
    uint16_t wide_data;
};

/* Detects the version, and fills in its layout. -ENOTSUP for a version or build that we cannot
 * read. */
int cpython_layout_detect(const struct runtime_target *target, struct cpython_layout *layout,
                          struct error *error);
