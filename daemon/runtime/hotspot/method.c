/* Reads a method's names and lines, by following Method to ConstMethod, ConstantPool and Klass. */
#include "runtime/hotspot/method.h"

#include "runtime/hotspot/names.h"
#include "runtime/hotspot/streams.h"

enum {
    BYTECODE_INVOKE_STATIC = 0xb8,
    BYTECODE_MONITOR_ENTER = 0xc2,
    HAS_LINE_TABLE = 1 << 0,
    MAX_LINE_TABLE_BYTES = 64 << 10
};

uint32_t java_method_fingerprint(const struct jvm *jvm, uint64_t address)
{
    const struct jvm_fields *at = &jvm->at;
    uint64_t const_method = jvm_pointer(jvm, address, at->method_const_method);
    uint64_t pool = jvm_pointer(jvm, const_method, at->const_method_pool);
    uint64_t class_name = jvm_pointer(jvm, jvm_pointer(jvm, pool, at->pool_holder), at->klass_name);

    if (!class_name)
        return 0;
    return hotspot_fingerprint(jvm_read(jvm, class_name, jvm->layout.symbol_hash, 2),
                               jvm_read(jvm, const_method, at->const_method_name_index, 2),
                               jvm_read(jvm, const_method, at->const_method_code_bytes, 2));
}

/* The interpreter steps past `monitorenter` before it waits, so a blocked thread would seem to be
 * on the block's first line. That line is made to start a byte later, unless it starts with a call.
 */
static void keep_monitors_on_their_lines(GArray *lines, GBytes *bytecodes)
{
    size_t size = 0;
    const uint8_t *code = bytecodes ? g_bytes_get_data(bytecodes, &size) : NULL;

    for (guint i = 0; code && i < lines->len; i++) {
        struct line_entry *entry = &g_array_index(lines, struct line_entry, i);
        uint32_t at = entry->bytecode_index;

        if (at > 0 && at < size && code[at - 1] == BYTECODE_MONITOR_ENTER &&
            code[at] != BYTECODE_INVOKE_STATIC)
            entry->bytecode_index++;
    }
}

/* The table follows the bytecodes, which follow the ConstMethod. */
static GArray *read_lines(const struct jvm *jvm, uint64_t const_method)
{
    const struct jvm_fields *at = &jvm->at;
    g_autoptr(GBytes) table = NULL;
    g_autoptr(GBytes) bytecodes = NULL;

    if (jvm_read(jvm, const_method, at->const_method_flags, 1) & HAS_LINE_TABLE) {
        uint64_t start = const_method + at->const_method_bytes +
                         jvm_read(jvm, const_method, at->const_method_code_bytes, 2);
        uint64_t end = const_method + 8 * jvm_read(jvm, const_method, at->const_method_words, 4);

        table = jvm_copy(jvm, start, MIN(end, start + MAX_LINE_TABLE_BYTES));
        bytecodes = jvm_copy(jvm, const_method + at->const_method_bytes, start);
    }
    GArray *lines = line_table_decode(stream_over(table), jvm->avoids_zero_bytes);

    keep_monitors_on_their_lines(lines, bytecodes);
    return lines;
}

static void read_names(const struct jvm *jvm, uint64_t const_method, struct java_method *method)
{
    const struct jvm_fields *at = &jvm->at;
    uint64_t pool = jvm_pointer(jvm, const_method, at->const_method_pool);
    uint64_t klass = jvm_pointer(jvm, pool, at->pool_holder);
    uint64_t source_index = jvm_read(jvm, pool, at->pool_source_index, 2)
                                ?: jvm_read(jvm, klass, at->klass_source_index, 2);

    method->class_name = jvm_symbol(jvm, jvm_pointer(jvm, klass, at->klass_name));
    method->name =
        jvm_pool_symbol(jvm, pool, jvm_read(jvm, const_method, at->const_method_name_index, 2));
    method->signature = jvm_pool_symbol(
        jvm, pool, jvm_read(jvm, const_method, at->const_method_signature_index, 2));
    method->source_file = source_index ? jvm_pool_symbol(jvm, pool, source_index) : NULL;
}

struct java_method *java_method_read(const struct jvm *jvm, uint64_t address, uint32_t fingerprint)
{
    g_autoptr(JavaMethod) method = g_new0(struct java_method, 1);
    uint64_t const_method = jvm_pointer(jvm, address, jvm->at.method_const_method);

    method->fingerprint = fingerprint;
    method->lines = read_lines(jvm, const_method);
    method->first_line = line_table_find(method->lines, 0);
    read_names(jvm, const_method, method);
    if (!method->class_name || !method->name || !method->signature || method->signature[0] != '(' ||
        java_method_fingerprint(jvm, address) != fingerprint)
        return NULL;
    java_class_drop_address(method->class_name);

    g_autofree char *type = java_type_name(method->class_name);

    method->full_name = g_strconcat(type, ".", method->name, NULL);
    return g_steal_pointer(&method);
}

void java_method_free(struct java_method *method)
{
    g_free(method->class_name);
    g_free(method->name);
    g_free(method->full_name);
    g_free(method->signature);
    g_free(method->source_file);
    g_array_unref(method->lines);
    g_free(method);
}

size_t java_method_bytes(const struct java_method *method)
{
    enum {
        ALLOCATOR_BYTES = 256
    };

    return sizeof(*method) + ALLOCATOR_BYTES + 2 * strlen(method->full_name) +
           strlen(method->signature) + (method->source_file ? strlen(method->source_file) : 0) +
           method->lines->len * sizeof(struct line_entry);
}
