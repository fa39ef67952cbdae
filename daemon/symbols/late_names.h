/* Names frames that were stored without one, by their build ID and offset. */
#pragma once

#include "symbols/symbolizer.h"

/* `frames` are unnamed, and share their build ID and module. Runs the event loop until it knows.
 * Sets each of `named` to a frame for g_free(), or to NULL. */
int late_names_find(sd_event *event, struct symbolizer *symbolizer,
                    const struct frame *const *frames, size_t count, struct frame **named);
