/* Names frames from CPython's code objects, and remembers what it has read. */
#pragma once

#include "runtime/cpython/locks.h"

struct cpython_codes;

struct cpython_codes *cpython_codes_new(const struct runtime_target *target,
                                        const struct cpython_layout *layout);
void cpython_codes_free(struct cpython_codes *codes);

struct cpython_locks *cpython_codes_locks(const struct cpython_codes *codes);

size_t cpython_codes_bytes(const struct cpython_codes *codes);
void cpython_codes_forget(struct cpython_codes *codes);

void cpython_codes_name(struct cpython_codes *codes, const struct walk_frame *raw,
                        struct frame_sink *sink);
