/* Names the frames of bpf/runtime/beam/walker.h. */
#pragma once

#include "runtime/beam/modules.h"

/* `state` is a struct beam_reader. A stack's frames must come in their order, innermost first. */
void beam_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink);

/* The cookie that a frame at the address would have now. */
uint32_t beam_read_cookie(const struct process_memory *memory, uint64_t address);
