/* Where a process's allocations are observed, as users spell it. */
#pragma once

#include "base/error.h"
#include "runtime/common/allocations.h"

enum alloc_source_kind {
    ALLOC_SOURCE_AUTO, /* a runtime's own probe where there is one, and malloc elsewhere */
    ALLOC_SOURCE_RUNTIME,
    ALLOC_SOURCE_MALLOC,
    ALLOC_SOURCE_USDT,
    /* These follow frees too. */
    ALLOC_SOURCE_LIVE,   /* malloc and free, for a set time */
    ALLOC_SOURCE_BLOCKS, /* the USDTs of a sampler in the process, such as our preload library */
};

#define BLOCKS_PROVIDER "otel_memory"

struct alloc_source {
    enum alloc_source_kind kind;
    const struct runtime *runtime; /* of ALLOC_SOURCE_RUNTIME */
    /* A USDT's, or the runtime's. */
    char provider[64];
    char name[96];
    unsigned size_argument; /* from 0 */
};

/* The runtime's own probe. It has `allocations`. */
struct alloc_source alloc_source_of_runtime(const struct runtime *runtime);

/* The runtimes that have `allocations`. Returns NULL once `index` is past the last. */
const struct runtime *alloc_source_runtime_at(size_t index);

/* Reads "auto", a runtime's name, "malloc", "live", "blocks" or
 * "usdt:PROVIDER:NAME:SIZE_ARG". */
int alloc_source_parse(const char *text, struct alloc_source *out, struct error *error);

/* For g_free(). */
char *alloc_source_format(const struct alloc_source *source);
