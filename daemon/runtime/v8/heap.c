/* Reads V8's layout from its v8dbg_ symbols. Names of fields end in a C++ type that changes from
 * version to version, so those are matched by prefix. */
#include "runtime/v8/heap.h"

#include <string.h>

#include "runtime/common/peek.h"

enum {
    OLDEST_MAJOR = 11,
    NEWEST_MAJOR = 14,
    SMI_SHIFT_WITHOUT_COMPRESSION = 31,
    ABSENT = -8, /* no object has this type */
};

#define FIELD(name) offsetof(struct v8_layout, name)

/* `assumed` stands in where some version exports no constant; 0 if every version must. */
static const struct constant {
    size_t field;
    const char *names[2];
    int32_t assumed;
} constants[] = {
    {FIELD(frame_context), {"off_fp_context"}},
    {FIELD(frame_function), {"off_fp_function"}},
    {FIELD(frame_bytecode), {"off_fp_bytecode_array"}},
    {FIELD(frame_bytecode_offset), {"off_fp_bytecode_offset"}},
    {FIELD(map_type), {"class_Map__instance_type__"}},
    {FIELD(function_shared), {"class_JSFunction__shared__"}},
    {FIELD(shared_name), {"class_SharedFunctionInfo__name_or_scope_info__"}},
    {FIELD(shared_script),
     {"class_SharedFunctionInfo__script__", "class_SharedFunctionInfo__script_or_debug_info__"}},
    {FIELD(shared_flags), {"class_SharedFunctionInfo__flags__"}},
    {FIELD(scope_locals), {"scopeinfo_idx_ncontextlocals"}},
    {FIELD(scope_first_variable), {"scopeinfo_idx_first_vars"}},
    {FIELD(script_name), {"class_Script__name__"}},
    {FIELD(script_source), {"class_Script__source__"}},
    {FIELD(string_length), {"class_String__length__"}},
    {FIELD(string_chars), {"class_SeqOneByteString__chars__"}},
    {FIELD(cons_first), {"class_ConsString__first__"}},
    {FIELD(cons_second), {"class_ConsString__second__"}},
    {FIELD(sliced_parent), {"class_SlicedString__parent__"}},
    {FIELD(sliced_offset), {"class_SlicedString__offset__"}},
    {FIELD(thin_actual), {"class_ThinString__actual__"}},
    {FIELD(external_resource), {"class_ExternalString__resource__"}},
    {FIELD(array_length), {"class_FixedArrayBase__length__"}},
    {FIELD(array_data), {"class_FixedArray__data__"}},
    {FIELD(code_deoptimization), {"class_Code__deoptimization_data__"}, 8},
    {FIELD(code_positions), {"class_Code__source_position_table__"}, 16},
    {FIELD(code_start), {"class_Code__instruction_start__"}, 40},
    {FIELD(code_flags), {"class_Code__flags__"}, 48},
    {FIELD(code_size), {"class_Code__instruction_size__"}, 56},
    {FIELD(kind_mask), {"CodeKindFieldMask"}},
    {FIELD(kind_baseline), {"CodeKindBaseline"}},
    {FIELD(index_literals), {"DeoptimizationDataLiteralArrayIndex"}},
    {FIELD(index_inlinings), {"DeoptimizationDataInliningPositionsIndex"}},
    {FIELD(index_shared),
     {"DeoptimizationDataSharedFunctionInfoIndex",
      "DeoptimizationDataWrappedSharedFunctionInfoIndex"}},
    {FIELD(type_bytecode), {"type_BytecodeArray__"}},
    {FIELD(type_code), {"type_Code__"}},
    {FIELD(type_shared), {"type_SharedFunctionInfo__"}},
    {FIELD(type_scope), {"type_ScopeInfo__"}},
    {FIELD(type_script), {"type_Script__"}},
    {FIELD(script_wasm_module), {"class_Script__wasm_managed_native_module__"}, ABSENT},
    {FIELD(type_wasm_module), {"type_WasmModuleObject__"}, ABSENT},
    {FIELD(type_wasm_instance), {"type_WasmInstanceObject__"}, ABSENT},
    {FIELD(type_wasm_import), {"type_WasmImportData__", "type_WasmApiFunctionRef__"}, ABSENT},
};

static int32_t find_constant(const struct runtime_target *target, const char *name)
{
    for (size_t i = 0; name && i < target->symbol_count; i++) {
        const struct elf_symbol *symbol = &target->symbols[i];

        if (!g_str_has_prefix(symbol->name, "v8dbg_"))
            continue;

        const char *own = symbol->name + strlen("v8dbg_");

        if (g_str_has_suffix(name, "__") ? g_str_has_prefix(own, name) : !strcmp(own, name))
            return peek_int(target->memory, symbol->address + target->bias);
    }
    return 0;
}

int v8_heap_open(const struct runtime_target *target, struct v8_heap *heap, struct error *error)
{
    *heap = (struct v8_heap){.memory = target->memory,
                             .version_address = runtime_symbol(target, V8_MAJOR_SYMBOL)};
    heap->layout.major = peek_int(target->memory, heap->version_address);
    if (heap->layout.major < OLDEST_MAJOR || heap->layout.major > NEWEST_MAJOR)
        return error_set(error, -ENOTSUP, "V8 %d is not that of Node.js 20 to 26",
                         heap->layout.major);
    if (find_constant(target, "SmiShiftSize") != SMI_SHIFT_WITHOUT_COMPRESSION)
        return error_set(error, -ENOTSUP, "this V8 hides its layout or compresses pointers");
    for (const struct constant *row = constants; row < constants + G_N_ELEMENTS(constants); row++) {
        int32_t value = find_constant(target, row->names[0]);

        value = value ?: find_constant(target, row->names[1]) ?: row->assumed;
        if (!value)
            return error_set(error, -ENOTSUP, "this V8 does not export v8dbg_%s", row->names[0]);
        memcpy((char *)&heap->layout + row->field, &value, sizeof(value));
    }
    return 0;
}

struct v8_offsets v8_heap_offsets(const struct v8_heap *heap)
{
    const struct v8_layout *layout = &heap->layout;

    return (struct v8_offsets){
        .frame_context = layout->frame_context,
        .frame_function = layout->frame_function,
        .frame_bytecode = layout->frame_bytecode,
        .frame_bytecode_offset = layout->frame_bytecode_offset,
        .map_type = layout->map_type,
        .function_shared = layout->function_shared,
        .shared_script = layout->shared_script,
        .shared_literal_id = layout->shared_flags + sizeof(uint32_t),
        .bytecode_type = layout->type_bytecode,
    };
}

bool v8_heap_has_gone(const struct v8_heap *heap)
{
    return !peek_int(heap->memory, heap->version_address);
}

uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
    return v8_is_object(object) ? peek_word(heap->memory, object - 1 + offset) : 0;
}

uint64_t v8_heap_element(const struct v8_heap *heap, uint64_t array, int64_t index)
{
    return v8_heap_field(heap, array, heap->layout.array_data + index * (int64_t)sizeof(uint64_t));
}

int v8_heap_type(const struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_heap_field(heap, object, 0);

    return v8_is_object(map) ? (uint16_t)v8_heap_field(heap, map, heap->layout.map_type) : -1;
}

GBytes *v8_heap_bytes(const struct v8_heap *heap, uint64_t array, size_t max_bytes)
{
    size_t size = v8_small_integer(v8_heap_field(heap, array, heap->layout.array_length));

    if (!v8_is_object(array) || size > max_bytes)
        return NULL;

    g_autofree void *bytes = g_malloc(size);

    if (process_memory_read(heap->memory, array - 1 + heap->layout.array_data, bytes, size))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}
