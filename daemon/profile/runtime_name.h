/* Takes apart the names that V8 and CPython give to perf. The functions cut the text in place, and
 * the frame then points into it. */
#pragma once

#include "profile/frame.h"

#include <stdbool.h>

/* Stands for the script of a WebAssembly function. */
#define RUNTIME_NAME_WASM_FILE "[wasm]"

/* For `JS:*render /srv/app.js:12:3` and `py::Class.method:/srv/app.py`, sets the frame's kind,
 * name, file, first line and tier. Returns false, having changed nothing, for other names. */
bool runtime_name_parse(char *text, struct frame *frame);

/* The same for `render /srv/app.js:12:3`, with its column. */
void runtime_name_split_script(char *text, struct frame *frame);

/* Cuts `:12` off the end and returns the number, or returns 0. */
uint32_t runtime_name_take_line(char *text);
