/* JavaScript functions, read from their SharedFunctionInfo and remembered. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_functions;

struct v8_function {
    uint32_t cookie;
    struct frame *frame;      /* without a tier or a line being executed */
    struct v8_script *script; /* NULL for a builtin */
};

struct v8_functions *v8_functions_new(const struct v8_heap *heap);
/* Every reference to a function must have been given up first. */
void v8_functions_free(struct v8_functions *functions);

size_t v8_functions_bytes(const struct v8_functions *functions);

/* Returns a new reference, or NULL if no such function is there any more. `cookie` is the one that
 * a sample saw, or NULL for whichever function is at `shared` now. */
struct v8_function *v8_functions_get(struct v8_functions *functions, uint64_t shared,
                                     const uint32_t *cookie);
void v8_function_unref(void *function);

/* The line of a character of the function's script, or 0. */
uint32_t v8_function_line(const struct v8_function *function, int32_t position);

typedef struct v8_function V8Function;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(V8Function, v8_function_unref)
