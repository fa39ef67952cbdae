/* V8's layout, taken from its v8dbg_ constants, and reads of objects in its heap. An object is a
 * tagged pointer. */
#pragma once

#include "bpf/runtime/v8/walker.h"
#include "runtime/common/runtime.h"

#define V8_TAG_SYMBOL "v8dbg_SmiTag"
#define V8_MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"

struct v8_layout {
    int32_t major;
    int32_t frame_context, frame_function, frame_bytecode, frame_bytecode_offset;
    int32_t map_type, function_shared;
    int32_t shared_name, shared_script, shared_flags, scope_locals, scope_first_variable;
    int32_t script_name, script_source;
    int32_t string_length, string_chars, cons_first, cons_second, sliced_parent, sliced_offset,
        thin_actual, external_resource;
    int32_t array_length, array_data;
    int32_t code_deoptimization, code_positions, code_start, code_flags, code_size;
    int32_t kind_mask, kind_baseline;
    int32_t index_literals, index_inlinings, index_shared;
    int32_t type_bytecode, type_code, type_shared, type_scope, type_script;
    int32_t script_wasm_module, type_wasm_module, type_wasm_instance, type_wasm_import;
};

struct v8_heap {
    const struct process_memory *memory;
    struct v8_layout layout;
    uint64_t version_address;
};

/* -ENOTSUP, with the name of what is missing, for a build that we cannot read. */
int v8_heap_open(const struct runtime_target *target, struct v8_heap *heap, struct error *error);

struct v8_offsets v8_heap_offsets(const struct v8_heap *heap);

/* Whether the process has ended, so that nothing can be read or can change any more. */
bool v8_heap_has_gone(const struct v8_heap *heap);

/* These give 0 if `object` is none, or cannot be read; v8_heap_type() gives -1. */
uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
uint64_t v8_heap_element(const struct v8_heap *heap, uint64_t array, int64_t index);
int v8_heap_type(const struct v8_heap *heap, uint64_t object);

/* A byte array's contents, or NULL if it has more than `max_bytes`. */
GBytes *v8_heap_bytes(const struct v8_heap *heap, uint64_t array, size_t max_bytes);

static inline int32_t v8_small_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}
