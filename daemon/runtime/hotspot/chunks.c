/* Continuation and StackChunk are Java classes, so their fields are found by name. */
#include "runtime/hotspot/chunks.h"

#include "runtime/hotspot/objects.h"

enum {
    MAX_KNOWN_CLASSES = 200
};

/* The JVM keeps the classes that it knows in one array. VMStructs lists only a few of its slots, of
 * which String's is the second. */
static uint64_t find_class(const struct jvm *jvm, const char *wanted)
{
    for (uint64_t i = 0; i < MAX_KNOWN_CLASSES; i++) {
        uint64_t klass = jvm_pointer(jvm, jvm->at.string_klass, i * sizeof(uint64_t));
        g_autofree char *name = jvm_symbol(jvm, jvm_pointer(jvm, klass, jvm->at.klass_name));

        if (!g_strcmp0(name, wanted))
            return klass;
    }
    return 0;
}

static uint16_t find_field(const struct jvm *jvm, uint64_t klass, const char *name)
{
    uint64_t offset = java_field_offset(jvm, klass, name);

    return offset <= UINT16_MAX ? offset : 0;
}

static void describe_header(const struct jvm *jvm, uint64_t klass, struct hotspot_chunks *chunks)
{
    chunks->klass_offset = jvm->flags.compact_headers ? 0 : sizeof(uint64_t);
    chunks->klass_shift = jvm->flags.compact_headers ? JAVA_COMPACT_KLASS_SHIFT : 0;
    if (jvm->flags.compressed_classes)
        klass = (klass - jvm_pointer(jvm, jvm->at.klass_base, 0)) >>
                (jvm_read(jvm, jvm->at.klass_shift, 0, 1) & 63);
    chunks->klass = (uint32_t)klass;
}

struct hotspot_chunks chunks_describe(const struct jvm *jvm, const struct runtime_target *target)
{
    uint64_t barrier = jvm_pointer(jvm, runtime_symbol(target, CHUNKS_BARRIER_SYMBOL), 0);

    if (!barrier)
        return (struct hotspot_chunks){0};

    uint64_t klass = find_class(jvm, "jdk/internal/vm/StackChunk");
    struct hotspot_chunks chunks = {
        .return_barrier = barrier,
        .entry_return = runtime_symbol(target, CHUNKS_ENTRY_SYMBOL),
        .oop_base = jvm_pointer(jvm, jvm->at.oop_base, 0),
        .oop_shift = jvm_read(jvm, jvm->at.oop_shift, 0, 1),
        .is_narrow = jvm->flags.compressed_oops,
        .has_colours = jvm->flags.z_collector && jvm->flags.z_generational,
        .tail = find_field(jvm, find_class(jvm, "jdk/internal/vm/Continuation"), "tail"),
        .parent = find_field(jvm, klass, "parent"),
        .top = find_field(jvm, klass, "sp"),
        .bottom = find_field(jvm, klass, "bottom") ?: find_field(jvm, klass, "size"),
        .argument_words = find_field(jvm, klass, "argsize"),
        /* The frames follow the fields. The low bits of that size are flags. */
        .frames = jvm_read(jvm, klass, jvm->at.klass_layout, 2) & ~7U,
    };

    if (chunks.entry_return && chunks.tail && chunks.parent && chunks.top && chunks.bottom)
        describe_header(jvm, klass, &chunks);
    return chunks;
}
