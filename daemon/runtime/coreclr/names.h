/* Names the frames of bpf/runtime/coreclr/walker.h. */
#pragma once

#include "runtime/coreclr/layout.h"

/* `state` is a struct coreclr_reader. A stack's frames must come in their order, innermost first.
 */
void coreclr_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink);

/* Joins the parts of metadata_method_name(), and gives what the compiler made the name of the
 * method in which it was written. For g_free(). */
char *coreclr_readable_name(char **parts);
