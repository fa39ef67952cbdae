/* The unwind rule of Go code, from the size of its frame and what the function does to the stack.
 */
#pragma once

#include "symbols/worker/cfi.h"
#include "symbols/worker/go_table.h"

struct unwind_rule go_rule(const struct machine *machine, const struct go_function *function,
                           int32_t frame_bytes);
