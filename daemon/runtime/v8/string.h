/* V8's strings, in any of their representations. */
#pragma once

#include "runtime/v8/heap.h"

typedef void v8_units_fn(const gunichar2 *units, size_t count, void *data);

/* Gives `take` the first `max_units` of UTF-16, piece by piece. False if that could not be done. */
bool v8_string_scan(const struct v8_heap *heap, uint64_t string, uint32_t max_units,
                    v8_units_fn *take, void *data);

/* UTF-8 for g_free(), or NULL if `string` is empty or is no string. */
char *v8_string_read(const struct v8_heap *heap, uint64_t string);
