/* Reads gHotSpotVMStructs and gHotSpotVMTypes from a live JVM. Each is an array that ends with a
 * nameless entry, and further symbols give the stride and the place of each member. */
#include "runtime/hotspot/structs.h"

#include "base/cursor.h"

enum {
    MAX_ENTRIES = 4096,
    MAX_ENTRY_BYTES = 128,
    MAX_NAME_BYTES = 128
};

struct vm_structs {
    GHashTable *values; /* name to number */
};

/* A member that a table lacks is at JVM_ABSENT, which reads as 0. */
struct vm_table {
    uint64_t address;
    uint64_t stride;
    uint64_t type_name;
    uint64_t field_name;
    uint64_t value;
    uint64_t static_address;
};

static uint64_t read_exported(const struct runtime_target *target, const char *suffix)
{
    g_autofree char *name = g_strconcat("gHotSpotVM", suffix, NULL);
    uint64_t value;

    if (process_memory_read(target->memory, runtime_symbol(target, name), &value, sizeof(value)))
        return JVM_ABSENT;
    return value;
}

static uint64_t member(const uint8_t *entry, const struct vm_table *table, uint64_t offset)
{
    struct cursor cursor = cursor_over(entry, table->stride);

    cursor_seek(&cursor, offset);
    return cursor_u64(&cursor);
}

/* Returns how many entries were read. */
static size_t read_table(const struct process_memory *memory, const struct vm_table *table,
                         GHashTable *values)
{
    uint8_t entry[MAX_ENTRY_BYTES];
    char type[MAX_NAME_BYTES];
    char field[MAX_NAME_BYTES];
    size_t count = 0;

    for (; count < MAX_ENTRIES && table->stride <= sizeof(entry); count++) {
        if (process_memory_read(memory, table->address + count * table->stride, entry,
                                table->stride))
            break;

        uint64_t type_name = member(entry, table, table->type_name);
        uint64_t field_name = member(entry, table, table->field_name);
        uint64_t address = member(entry, table, table->static_address);

        if (!type_name)
            break;
        if (process_memory_read_string(memory, type_name, type, sizeof(type)) ||
            (field_name && process_memory_read_string(memory, field_name, field, sizeof(field))))
            continue;
        g_hash_table_insert(values,
                            field_name ? g_strconcat(type, "::", field, NULL) : g_strdup(type),
                            GSIZE_TO_POINTER(address ?: member(entry, table, table->value)));
    }
    return count;
}

int vm_structs_read(const struct runtime_target *target, struct vm_structs **out,
                    struct error *error)
{
    if (!runtime_symbol(target, "gHotSpotVMStructs"))
        return error_set(error, -ENOENT, "its libjvm.so does not export HotSpot's VMStructs");

    const struct vm_table types = {
        .address = read_exported(target, "Types"),
        .stride = read_exported(target, "TypeEntryArrayStride"),
        .type_name = read_exported(target, "TypeEntryTypeNameOffset"),
        .field_name = JVM_ABSENT,
        .value = read_exported(target, "TypeEntrySizeOffset"),
        .static_address = JVM_ABSENT,
    };
    const struct vm_table fields = {
        .address = read_exported(target, "Structs"),
        .stride = read_exported(target, "StructEntryArrayStride"),
        .type_name = read_exported(target, "StructEntryTypeNameOffset"),
        .field_name = read_exported(target, "StructEntryFieldNameOffset"),
        .value = read_exported(target, "StructEntryOffsetOffset"),
        .static_address = read_exported(target, "StructEntryAddressOffset"),
    };
    g_autoptr(VmStructs) structs = g_new(struct vm_structs, 1);

    structs->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!read_table(target->memory, &types, structs->values) ||
        !read_table(target->memory, &fields, structs->values))
        return error_set(error, -EAGAIN, "its libjvm.so is still being loaded");
    *out = g_steal_pointer(&structs);
    return 0;
}

void vm_structs_free(struct vm_structs *structs)
{
    g_hash_table_unref(structs->values);
    g_free(structs);
}

uint64_t vm_structs_find(const struct vm_structs *structs, const char *name)
{
    void *value;

    if (!g_hash_table_lookup_extended(structs->values, name, NULL, &value))
        return JVM_ABSENT;
    return GPOINTER_TO_SIZE(value);
}
