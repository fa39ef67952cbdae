/* An offset names the same function on both sides of a diff only if both have one build of its
 * binary. Otherwise the binary's unnamed functions can be compared only as a whole. */
#pragma once

#include "profile/profile.h"

/* Returns the profile's frames, by id. In a diff, a frame such as `libfoo.so+0x1a20` becomes
 * `[libfoo.so]` unless all of that binary's frames have the same build ID. */
GPtrArray *unmatched_by_module(const struct profile *profile);

/* Whether it is such a stand-in. */
bool unmatched_is_module(const struct frame *frame);
