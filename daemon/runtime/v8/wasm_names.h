/* The names that a WebAssembly module's own bytes give its functions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Copies `size_bytes` from `offset` in the module. */
typedef bool wasm_read_fn(uint64_t offset, void *out, size_t size_bytes, void *data);

/* Returns a table from a function's index to its name: that of the `name` section, or else one
 * that it is exported under. It reads only those two sections, and keeps what came before any
 * damage. `kept_bytes` gets roughly the table's size. */
GHashTable *wasm_names_read(uint64_t module_bytes, wasm_read_fn *read, void *data,
                            size_t *kept_bytes);
