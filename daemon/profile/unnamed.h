/* The one definition of an unnamed sample: its innermost frame has no name. An interpreter's own C
 * frames, which are hidden unless asked for, do not count, and no filter changes the answer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "profile/frame.h"

struct profile;

/* Whether the collector gives this name to frames that it cannot name. */
bool unnamed_is_placeholder(const char *name);

/* The frame that makes a stack unnamed, or NULL. `frames` are outermost first. */
const struct frame *unnamed_frame(const struct frame *const *frames, size_t count);

/* The same for each stack of a profile, by its ID, for g_free(). */
const struct frame **unnamed_frames(const struct profile *profile);

/* Of the profile's weight, from 0 to 1. */
double unnamed_share(const struct profile *profile);
