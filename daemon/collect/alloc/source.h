/* Where a process's allocations are observed, as users spell it. */
#pragma once

#include "base/error.h"

enum alloc_source_kind {
    ALLOC_SOURCE_AUTO, /* a JVM's probe in a JVM, and malloc elsewhere */
    ALLOC_SOURCE_JVM,
    ALLOC_SOURCE_MALLOC,
    ALLOC_SOURCE_USDT,
};

struct alloc_source {
    enum alloc_source_kind kind;
    /* A USDT's. */
    char provider[64];
    char name[96];
    unsigned size_argument; /* from 0 */
};

/* Reads "auto", "jvm", "malloc" or "usdt:PROVIDER:NAME:SIZE_ARG". */
int alloc_source_parse(const char *text, struct alloc_source *out, struct error *error);

/* For g_free(). */
char *alloc_source_format(const struct alloc_source *source);
