/* Finds a frame's kind and category from its names. The rules are 0x's, corrected where those
 * misclassify. */
#pragma once

#include "profile/frame.h"

#include <stdbool.h>

/* The kind of code that a source file holds. `is_script` says that an unknown sort of file, such
 * as a web page, is JavaScript. */
enum frame_kind classify_file(const char *file, bool is_script);

/* The category of a frame whose kind, name and file are set. A native frame may have V8's whole
 * name for JavaScript, such as `LazyCompile:*render /srv/app.js:12`. */
enum frame_category classify_frame(const struct frame *frame);
