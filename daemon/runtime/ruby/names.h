/* Names the frames of bpf/runtime/ruby/walker.h. */
#pragma once

#include "runtime/ruby/objects.h"

/* `state` is a struct ruby_reader. */
void ruby_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink);
