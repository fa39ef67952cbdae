/* Names WebAssembly frames, and remembers their modules and code. */
#pragma once

#include "runtime/v8/heap.h"

struct v8_wasm;

struct v8_wasm *v8_wasm_new(const struct v8_heap *heap);
void v8_wasm_free(struct v8_wasm *wasm);
size_t v8_wasm_bytes(const struct v8_wasm *wasm);

/* Adds the function at `pc`, or returns false. `instance` is the object in the slot where a
 * WebAssembly frame keeps its instance, or 0. */
bool v8_wasm_name(struct v8_wasm *wasm, uint64_t pc, uint64_t instance, struct frame_sink *sink);

/* Adds the frame of the code that converts arguments between JavaScript and WebAssembly. */
void v8_wasm_name_wrapper(struct frame_sink *sink);
