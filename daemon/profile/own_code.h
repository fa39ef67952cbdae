/* Tells a program's own code from the kernel, its runtime and its libraries. */
#pragma once

#include "profile/profile.h"

bool frame_is_own(const struct frame *frame);

/* Whether the binary is a runtime, such as `node` or `python3.12`, that many programs share. */
bool module_is_runtime(const char *path);

/* The innermost own frame of a stack, whose frames are outermost first; or NULL. */
const struct frame *frames_innermost_own(const struct frame *const *frames, size_t depth);

/* For each stack, by id, the stack that ends in its innermost own frame, or STACK_ROOT if it has
 * none. For g_free(). */
uint32_t *profile_owners(const struct profile *profile);
