/* A user's request to probe the allocations of one process for a time, and its reply. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct alloc_request {
    pid_t pid;
    uint64_t duration_ns;
    const char *source;       /* as in collect/alloc/source.h */
    const char *library_path; /* of the runtime; NULL for the one that the process has loaded */
};

typedef void collector_armed_fn(void *context, int result, json_t *answer,
                                const struct error *error);
