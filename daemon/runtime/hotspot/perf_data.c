/* Reads the counters from the JVM's own memory, so that it needs no file in /tmp. The layouts are
 * PerfDataPrologue and PerfDataEntry, in HotSpot's perfMemory.hpp.
 *
 * Eden is empty after a collection, and the other spaces change only during one. So their sum is
 * the heap after the last collection, whenever it is read. */
#include "runtime/hotspot/perf_data.h"

enum {
    PROLOGUE_FIRST_ENTRY = 24,
    PROLOGUE_BYTES = 32
};

struct perf_entry {
    uint32_t length_bytes;
    uint32_t name_offset;
    uint32_t vector_length;
    uint8_t type;
    uint8_t attributes[3];
    uint32_t data_offset;
};

static void add_counter(struct perf_data *data, const char *name, uint32_t offset)
{
    struct perf_counters *counters = NULL;

    if (g_str_has_prefix(name, "sun.gc.collector.") && g_str_has_suffix(name, ".invocations"))
        counters = &data->collections;
    else if (g_str_has_prefix(name, "sun.gc.generation.") && g_str_has_suffix(name, ".used") &&
             !g_str_equal(name, "sun.gc.generation.0.space.0.used"))
        counters = &data->spaces;
    if (counters && counters->count < PERF_DATA_MAX_COUNTERS)
        counters->offsets[counters->count++] = offset;
}

bool perf_data_parse(const void *bytes, size_t size_bytes, struct perf_data *out)
{
    static const uint8_t magic[] = {0xca, 0xfe, 0xc0, 0xc0};
    const char *start = bytes;
    struct perf_entry entry;
    uint32_t first;

    *out = (struct perf_data){0};
    if (size_bytes < PROLOGUE_BYTES || memcmp(start, magic, sizeof(magic)) != 0)
        return false;
    memcpy(&first, start + PROLOGUE_FIRST_ENTRY, sizeof(first));
    for (size_t at = first; at + sizeof(entry) <= size_bytes; at += entry.length_bytes) {
        memcpy(&entry, start + at, sizeof(entry));
        if (entry.length_bytes < sizeof(entry) || entry.length_bytes > size_bytes - at ||
            entry.name_offset >= entry.length_bytes)
            break;

        const char *name = start + at + entry.name_offset;

        if (entry.type == 'J' && entry.vector_length == 0 &&
            entry.data_offset <= entry.length_bytes - sizeof(uint64_t) &&
            memchr(name, 0, entry.length_bytes - entry.name_offset))
            add_counter(out, name, at + entry.data_offset);
    }
    return out->collections.count && out->spaces.count;
}

struct perf_data *perf_data_find(const struct jvm *jvm)
{
    uint64_t start = jvm_pointer(jvm, jvm->at.perf_data_start, 0);
    g_autoptr(GBytes) bytes =
        start ? jvm_copy(jvm, start, jvm_pointer(jvm, jvm->at.perf_data_top, 0)) : NULL;
    struct perf_data data = {0};

    /* A JVM without them is not searched again. */
    if (bytes && !perf_data_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &data))
        data = (struct perf_data){0};
    return start && !bytes ? NULL : g_memdup2(&data, sizeof(data));
}

static uint64_t add_up(const struct jvm *jvm, uint64_t start, const struct perf_counters *counters)
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < counters->count; i++)
        sum += jvm_pointer(jvm, start, counters->offsets[i]);
    return sum;
}

bool perf_data_read_heap(const struct jvm *jvm, const struct perf_data *data, uint64_t *bytes)
{
    uint64_t start = data->spaces.count ? jvm_pointer(jvm, jvm->at.perf_data_start, 0) : 0;

    *bytes = add_up(jvm, start, &data->collections) ? add_up(jvm, start, &data->spaces) : 0;
    return *bytes > 0;
}
