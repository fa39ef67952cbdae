/* Names the frames of bpf/runtime/php/walker.h. */
#pragma once

#include "bpf/runtime/php/walker.h"
#include "runtime/common/reader.h"

struct php_reader {
    struct reader reader;
    struct php_layout layout;
    pid_t pid;
    uint64_t server_module;  /* the address of sapi_module */
    uint64_t server_globals; /* and of sapi_globals */
};

/* `state` is a struct php_reader. */
void php_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink);
