/* Opens a JVM, and gathers what the walker in bpf/runtime/hotspot/walker.h needs to know of it. */
#include "runtime/hotspot/jvm.h"

#include "base/long_name.h"
#include "runtime/hotspot/chunks.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/reuse.h"

#define STUB_LIST_SYMBOL "_ZN12StubCodeDesc5_listE"

enum {
    MAX_FLAGS = 4096,
    MAX_COPY_BYTES = 8 << 20,
};

const char *const jvm_symbols[] = {
    "gHotSpotVM*",        STUB_LIST_SYMBOL,   CHUNKS_BARRIER_SYMBOL, CHUNKS_ENTRY_SYMBOL,
    REUSE_CLASSES_SYMBOL, REUSE_EPOCH_SYMBOL, REUSE_SWEEPS_SYMBOL,   NULL};

bool jvm_is_library(const char *basename)
{
    return g_str_equal(basename, "libjvm.so");
}

uint64_t jvm_read(const struct jvm *jvm, uint64_t base, uint64_t offset, size_t size_bytes)
{
    uint64_t value = 0;

    if (!base || base == JVM_ABSENT || offset == JVM_ABSENT ||
        process_memory_read(jvm->memory, base + offset, &value, size_bytes))
        return 0;
    return value;
}

GBytes *jvm_copy(const struct jvm *jvm, uint64_t start, uint64_t end)
{
    if (end - start > MAX_COPY_BYTES)
        return NULL;

    g_autofree void *bytes = g_malloc(end - start);

    if (bytes && process_memory_read(jvm->memory, start, bytes, end - start))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), end - start);
}

char *jvm_symbol(const struct jvm *jvm, uint64_t symbol)
{
    size_t length = jvm_read(jvm, symbol, jvm->at.symbol_length, 2);
    g_autofree uint8_t *text = g_malloc(length);

    if (!length || process_memory_read(jvm->memory, symbol + jvm->at.symbol_body, text, length))
        return NULL;

    g_autofree char *whole = java_text_from_modified_utf8(text, length);

    return long_name_shorten(whole) ?: g_steal_pointer(&whole);
}

char *jvm_pool_symbol(const struct jvm *jvm, uint64_t pool, uint64_t index)
{
    uint64_t slot = jvm_pointer(jvm, pool, jvm->at.pool_bytes + index * sizeof(uint64_t));

    return jvm_symbol(jvm, slot & ~1ULL); /* the low bit is a tag */
}

static void read_flags(struct jvm *jvm)
{
    const struct {
        const char *name;
        bool *value;
    } wanted[] = {
        {"UseCompressedOops", &jvm->flags.compressed_oops},
        {"UseCompressedClassPointers", &jvm->flags.compressed_classes},
        {"UseCompactObjectHeaders", &jvm->flags.compact_headers},
        {"UseZGC", &jvm->flags.z_collector},
        {"ZGenerational", &jvm->flags.z_generational},
        {"DebugNonSafepoints", &jvm->flags.debug_non_safepoints},
        {"DTraceAllocProbes", &jvm->flags.allocation_probes},
        {"DisableAttachMechanism", &jvm->flags.refuses_attach},
        {"FastTLABRefill", &jvm->flags.refills_in_stubs},
    };
    uint64_t flag = jvm_pointer(jvm, jvm->at.flags, 0);
    uint64_t count = jvm_pointer(jvm, jvm->at.flag_count, 0);

    /* The values that apply in a JDK that no longer has these flags. */
    jvm->flags.compressed_classes = true;
    jvm->flags.z_generational = jvm->at.z_load_shift != JVM_ABSENT;
    for (uint64_t i = 0; i < MIN(count, MAX_FLAGS); i++, flag += jvm->at.flag_bytes) {
        char name[32];

        if (process_memory_read_string(jvm->memory, jvm_pointer(jvm, flag, jvm->at.flag_name), name,
                                       sizeof(name)))
            continue;
        if (g_str_equal(name, "MaxHeapSize"))
            jvm->flags.max_heap_bytes =
                jvm_pointer(jvm, jvm_pointer(jvm, flag, jvm->at.flag_address), 0);
        for (size_t w = 0; w < G_N_ELEMENTS(wanted); w++) {
            if (g_str_equal(name, wanted[w].name))
                *wanted[w].value =
                    jvm_read(jvm, jvm_pointer(jvm, flag, jvm->at.flag_address), 0, 1);
        }
    }
}

static int find_code_heaps(struct jvm *jvm, struct error *error)
{
    const struct jvm_fields *at = &jvm->at;
    struct hotspot_layout *layout = &jvm->layout;
    uint64_t list = jvm_pointer(jvm, at->code_heaps, 0);
    uint64_t count = list ? jvm_read(jvm, list, at->list_length, 4) : 1;
    uint64_t heaps = list ? jvm_pointer(jvm, list, at->list_data) : at->code_heap;

    if (count > HOTSPOT_MAX_HEAPS)
        return error_set(error, -ENOTSUP, "this JVM has more than %d code heaps",
                         HOTSPOT_MAX_HEAPS);
    layout->code_start = UINT64_MAX;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t heap = jvm_pointer(jvm, heaps, i * sizeof(uint64_t));

        jvm->heaps[i] = heap;
        layout->heaps[i] = (struct hotspot_heap){
            .start = jvm_pointer(jvm, heap, at->heap_memory + at->space_start),
            .end = jvm_pointer(jvm, heap, at->heap_memory + at->space_end),
            .segment_map = jvm_pointer(jvm, heap, at->heap_segment_map + at->space_start),
        };
        layout->code_start = MIN(layout->code_start, layout->heaps[i].start);
        layout->code_end = MAX(layout->code_end, layout->heaps[i].end);
    }
    layout->segment_shift = jvm_read(jvm, jvm->heaps[0], at->heap_segment_shift, 1);
    /* HotSpot reserves at most 2 GiB, in segments of 32 to 1,024 bytes. */
    if (layout->code_end - layout->code_start - 1 > UINT32_MAX || layout->segment_shift < 5 ||
        layout->segment_shift > 10)
        return error_set(error, -ENOTSUP, "this JVM's code cache is not laid out as expected");
    return 0;
}

/* VMStructs does not describe interpreted frames, so their layout is inferred from fields that
 * changed in the same release. JDK 9 added slots for the class, and JDK 20 moved arm64's sender SP
 * to another register. */
static void describe_interpreter(struct jvm *jvm)
{
    struct hotspot_layout *layout = &jvm->layout;
    uint64_t queue = jvm_pointer(jvm, jvm->at.interpreter, 0);
    bool is_jdk_8 = jvm->at.code_heaps == JVM_ABSENT;

    layout->interpreter_start = jvm_pointer(jvm, queue, jvm->at.queue_buffer);
    layout->interpreter_end =
        layout->interpreter_start + jvm_read(jvm, queue, jvm->at.queue_bytes, 4);
#ifdef WALK_ARM64
    layout->bytecode_slot = is_jdk_8 ? 7 : 9;
    layout->sender_sp_register = jvm->at.list_capacity == JVM_ABSENT ? 13 : 19;
#else
    layout->bytecode_slot = is_jdk_8 ? 7 : 8;
    layout->sender_sp_register = 13;
#endif
}

static void describe_types(const struct jvm_fields *at, struct hotspot_layout *layout)
{
    layout->block_bytes = at->block_bytes;
    layout->nmethod_bytes = at->nmethod_bytes;
    layout->const_method_bytes = at->const_method_bytes;
    layout->blob_name = at->blob_name;
    layout->blob_header_bytes = at->blob_header_bytes;
    layout->blob_frame_words = at->blob_frame_words;
    layout->blob_frame_complete = at->blob_frame_complete;
    layout->blob_code = at->blob_code;
    layout->nmethod_deopt = at->nmethod_deopt;
    layout->nmethod_deopt_handle =
        at->nmethod_deopt_handle == JVM_ABSENT ? at->nmethod_deopt : at->nmethod_deopt_handle;
    layout->nmethod_original_pc = at->nmethod_original_pc;
    layout->nmethod_compile_id = at->nmethod_compile_id;
    layout->method_const_method = at->method_const_method;
    layout->const_method_pool = at->const_method_pool;
    layout->const_method_code_bytes = at->const_method_code_bytes;
    layout->const_method_name_index = at->const_method_name_index;
    layout->pool_holder = at->pool_holder;
    layout->klass_name = at->klass_name;
    layout->symbol_hash =
        at->symbol_hash == JVM_ABSENT ? at->symbol_hash_and_count + 2 : at->symbol_hash;
    layout->has_code_pointers = at->blob_code_end != JVM_ABSENT;
}

int jvm_open(const struct runtime_target *target, struct jvm *out, struct error *error)
{
    g_autoptr(VmStructs) structs = NULL;
    int result = vm_structs_read(target, &structs, error);

    if (result < 0)
        return result;
    *out = (struct jvm){
        .memory = target->memory,
        .stub_list = runtime_symbol(target, STUB_LIST_SYMBOL),
    };
    result = jvm_fields_find(structs, &out->at, error);
    if (result < 0)
        return result;
    /* During start-up the interpreter's buffer shrinks to its final size. That is done by the time
     * that a second thread exists. */
    if (jvm_read(out, out->at.thread_count, 0, 4) < 2)
        return error_set(error, -EAGAIN, "the JVM is still starting");
    result = find_code_heaps(out, error);
    if (result < 0)
        return result;
    describe_interpreter(out);
    describe_types(&out->at, &out->layout);
    out->layout.call_stub_return = jvm_pointer(out, out->at.call_stub_return, 0);
    out->avoids_zero_bytes = out->at.list_capacity != JVM_ABSENT; /* both came with JDK 20 */
    read_flags(out);
    out->layout.chunks = chunks_describe(out, target);
    if (process_memory_read_string(out->memory, jvm_pointer(out, out->at.release, 0), out->release,
                                   sizeof(out->release)))
        out->release[0] = '\0';
    return 0;
}
