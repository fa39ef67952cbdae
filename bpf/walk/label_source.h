/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a process keeps its labels, and the form in which they travel with a stack.
 *
 * They are the last words of a stack that has RAW_STACK_HAS_LABELS: a series of texts, then one
 * word with the number of words before it. Keys and values alternate, but for an OpenTelemetry
 * record, which is one text. */
#pragma once

#include <linux/types.h>

enum {
    LABEL_MAX_SOURCES = 4096,
    LABEL_MAX_PAIRS = 16,
    LABEL_MAX_TEXT_BYTES = 240,
    OTEL_HEADER_BYTES = 28,
    OTEL_MAX_RECORD_BYTES = 1024, /* the specification advises 640 */
};

/* In the last word, if some labels were left out. */
#define LABELS_ARE_PARTIAL (1ULL << 32)

enum tls_model {
    TLS_NONE,
    TLS_STATIC, /* at `offset` from the thread pointer */
    /* At `offset` in the block that the thread's vector has for `module`. */
    TLS_GLIBC_VECTOR,
    TLS_MUSL_VECTOR,
};

struct tls_place {
    __s64 offset;
    __u32 module;
    __u32 model; /* enum tls_model */
};

struct label_source {
    struct tls_place otel;   /* of otel_thread_ctx_v1 */
    struct tls_place custom; /* of custom_labels_current_set */
    __u32 go_offset;         /* of `labels` in a g; or 0 */
    __u32 go_is_map;         /* up to Go 1.23; then it is a slice */
    __u64 php_request;       /* the address of a FastCGI worker's SG(server_context); or 0 */
};

enum label_text_flags {
    LABEL_TEXT_CUT = 1 << 0,
    /* Its page was not in memory, as that of a constant may never be. Its address follows. */
    LABEL_TEXT_ABSENT = 1 << 1,
    LABEL_TEXT_OTEL = 1 << 2,
    LABEL_TEXT_URI = 1 << 3, /* a request's, which has no key */
};

/* Followed by the text, padded with zeros to whole words. */
struct label_text {
    __u32 size_bytes;
    __u32 flags; /* enum label_text_flags */
};
