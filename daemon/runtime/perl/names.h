/* Names the frames of bpf/runtime/perl/walker.h. */
#pragma once

#include "bpf/runtime/perl/walker.h"
#include "runtime/common/reader.h"

struct perl_reader {
    struct reader reader;
    struct perl_layout layout;
    unsigned version; /* 36 for 5.36 */
};

/* `state` is a struct perl_reader. */
void perl_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink);
