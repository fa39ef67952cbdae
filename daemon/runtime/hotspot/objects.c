/* Decodes the Java heap: compressed and coloured pointers, object headers, field tables and
 * strings. */
#include "runtime/hotspot/objects.h"

#include "bpf/runtime/hotspot/continuation.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/streams.h"

enum {
    ARRAY_DATA = 4, /* in a metaspace Array of bytes or shorts, after its length */
    MAX_NAME_CHARACTERS = 256,
    CODER_UTF16 = 1,
};

static bool is_named(const struct jvm *jvm, uint64_t klass, uint64_t index, const char *wanted)
{
    g_autofree char *name =
        jvm_pool_symbol(jvm, jvm_pointer(jvm, klass, jvm->at.klass_pool), index);

    return !g_strcmp0(name, wanted);
}

static GBytes *copy_array(const struct jvm *jvm, uint64_t array, size_t element_bytes)
{
    uint64_t count = jvm_read(jvm, array, 0, 2); /* no class that we look at has more */

    return jvm_copy(jvm, array + ARRAY_DATA, array + ARRAY_DATA + count * element_bytes);
}

/* Up to JDK 20, six shorts a field: flags, name, signature, initial value, and a tagged offset. */
static uint64_t find_in_field_array(const struct jvm *jvm, uint64_t klass, const char *name)
{
    g_autoptr(GBytes) fields = copy_array(jvm, jvm_pointer(jvm, klass, jvm->at.klass_fields), 2);

    for (struct cursor cursor = stream_over(fields); cursor_remaining(&cursor);) {
        cursor_u16(&cursor);

        uint16_t name_index = cursor_u16(&cursor);

        cursor_u32(&cursor);

        uint32_t tagged_offset = cursor_u32(&cursor);

        if (!cursor.failed && is_named(jvm, klass, name_index, name))
            return tagged_offset >> 2;
    }
    return JVM_ABSENT;
}

/* From JDK 21, two counts and then for each field: name, signature, offset, access flags, and
 * flags, three of which announce a further number each. */
static uint64_t find_in_field_stream(const struct jvm *jvm, uint64_t klass, const char *name)
{
    enum {
        NAME,
        SIGNATURE,
        OFFSET,
        ACCESS,
        FLAGS,
        NUMBERS,
        ANNOUNCING_FLAGS = 0x15
    };
    g_autoptr(GBytes) fields =
        copy_array(jvm, jvm_pointer(jvm, klass, jvm->at.klass_field_stream), 1);
    struct cursor cursor = stream_over(fields);
    uint32_t count = stream_unsigned(&cursor, true);

    stream_unsigned(&cursor, true);
    for (uint32_t field = 0; field < count && !cursor.failed; field++) {
        uint32_t numbers[NUMBERS];

        for (int i = 0; i < NUMBERS; i++)
            numbers[i] = stream_unsigned(&cursor, true);
        if (!cursor.failed && is_named(jvm, klass, numbers[NAME], name))
            return numbers[OFFSET];
        for (int i = __builtin_popcount(numbers[FLAGS] & ANNOUNCING_FLAGS); i > 0; i--)
            stream_unsigned(&cursor, true);
    }
    return JVM_ABSENT;
}

uint64_t java_field_offset(const struct jvm *jvm, uint64_t klass, const char *name)
{
    return jvm->at.klass_fields != JVM_ABSENT ? find_in_field_array(jvm, klass, name)
                                              : find_in_field_stream(jvm, klass, name);
}

static uint64_t find_field(const struct jvm *jvm, uint64_t klass_variable, const char *name)
{
    return java_field_offset(jvm, jvm_pointer(jvm, klass_variable, 0), name);
}

struct java_offsets java_offsets_find(const struct jvm *jvm)
{
    return (struct java_offsets){
        .thread_name = find_field(jvm, jvm->at.thread_klass, "name"),
        .string_value = find_field(jvm, jvm->at.string_klass, "value"),
        .string_coder = find_field(jvm, jvm->at.string_klass, "coder"),
    };
}

/* The ZGC that is not generational maps every colour of a pointer, and needs nothing. */
static uint64_t read_wide_reference(const struct jvm *jvm, uint64_t base, uint64_t offset)
{
    uint64_t pointer = jvm_pointer(jvm, base, offset);

    return jvm->flags.z_collector && jvm->flags.z_generational ? hotspot_uncolour(pointer)
                                                               : pointer;
}

static uint64_t expand(const struct jvm *jvm, uint64_t narrow, uint64_t base, uint64_t shift)
{
    return narrow ? jvm_pointer(jvm, base, 0) + (narrow << (jvm_read(jvm, shift, 0, 1) & 63)) : 0;
}

uint64_t java_reference(const struct jvm *jvm, uint64_t object, uint64_t offset)
{
    if (!jvm->flags.compressed_oops)
        return read_wide_reference(jvm, object, offset);
    return expand(jvm, jvm_read(jvm, object, offset, 4), jvm->at.oop_base, jvm->at.oop_shift);
}

uint64_t java_klass_of_header(const struct jvm *jvm, const uint64_t header[2])
{
    if (!jvm->flags.compressed_classes)
        return header[1];
    return expand(jvm,
                  jvm->flags.compact_headers ? header[0] >> JAVA_COMPACT_KLASS_SHIFT
                                             : (uint32_t)header[1],
                  jvm->at.klass_base, jvm->at.klass_shift);
}

uint64_t java_klass(const struct jvm *jvm, uint64_t object)
{
    const uint64_t header[] = {jvm->flags.compact_headers ? jvm_pointer(jvm, object, 0) : 0,
                               jvm->flags.compact_headers ? 0 : jvm_pointer(jvm, object, 8)};

    return java_klass_of_header(jvm, header);
}

uint64_t java_held_object(const struct jvm *jvm, uint64_t base, uint64_t offset)
{
    /* A bare pointer in JDK 8 and 11, which link their threads; a handle in later ones. */
    return jvm->at.first_thread == JVM_ABSENT
               ? read_wide_reference(jvm, jvm_pointer(jvm, base, offset), 0)
               : jvm_pointer(jvm, base, offset);
}

static char *read_string(const struct jvm *jvm, const struct java_offsets *offsets, uint64_t string)
{
    enum {
        PRIMITIVE_ARRAY = 0xc0
    };
    uint64_t array = java_reference(jvm, string, offsets->string_value);
    /* Its bytes, from the top: the kind of array, the header's size, the element's type, and the
     * logarithm of the element's size. */
    uint32_t layout = jvm_read(jvm, java_klass(jvm, array), jvm->at.klass_layout, 4);
    uint64_t length_offset = jvm->flags.compact_headers      ? 8
                             : jvm->flags.compressed_classes ? 12
                                                             : 16;
    bool is_wide = (layout & 1) || jvm_read(jvm, string, offsets->string_coder, 1) == CODER_UTF16;
    uint64_t bytes = jvm_read(jvm, array, length_offset, 4) << (layout & 1);
    uint16_t text[MAX_NAME_CHARACTERS];

    bytes = MIN(bytes, (uint64_t)MAX_NAME_CHARACTERS << is_wide);
    if (layout >> 24 != PRIMITIVE_ARRAY || !bytes ||
        process_memory_read(jvm->memory, array + (layout >> 16 & 0xff), text, bytes) ||
        java_klass(jvm, string) != jvm_pointer(jvm, jvm->at.string_klass, 0))
        return NULL;
    return is_wide ? java_text_from_utf16(text, bytes / 2)
                   : java_text_from_latin1((const uint8_t *)text, bytes);
}

char *java_thread_read_name(const struct jvm *jvm, const struct java_offsets *offsets,
                            uint64_t thread)
{
    uint64_t object = java_held_object(jvm, thread, jvm->at.thread_object);

    return read_string(jvm, offsets, java_reference(jvm, object, offsets->thread_name));
}
