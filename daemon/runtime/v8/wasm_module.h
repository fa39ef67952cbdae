/* A compiled WebAssembly module, which V8 keeps outside its heap as a NativeModule, and the pieces
 * of code that it owns. */
#pragma once

#include "runtime/v8/heap.h"

struct wasm_module {
    uint64_t address;               /* of the NativeModule */
    uint64_t wire_bytes, wire_size; /* the module as it was given to V8 */
    uint64_t owned_code;            /* where its map of code is */
    size_t index_at;                /* which of a WasmCode's numbers is its index */
    uint64_t first_new, new_count;  /* how far the list of new code has been visited */
};

struct wasm_code {
    uint64_t start, end;
    uint64_t object; /* the WasmCode */
    int32_t index;   /* of the function; negative for a wrapper or a jump table */
};

/* The Script of the instance that a WebAssembly frame holds, or 0 if `instance` is none. */
uint64_t wasm_instance_script(const struct v8_heap *heap, uint64_t instance);

bool wasm_module_open(const struct v8_heap *heap, uint64_t script, struct wasm_module *out);

/* Returns false unless `object` is a WasmCode of this module. */
bool wasm_code_read(const struct v8_heap *heap, const struct wasm_module *module, uint64_t object,
                    struct wasm_code *out);

/* Visits the code that holds `pc`, if the module has it and it is still to be visited, and may
 * visit other code on the way. */
void wasm_module_visit(const struct v8_heap *heap, struct wasm_module *module, uint64_t pc,
                       void (*visit)(const struct wasm_code *code, void *data), void *data);
