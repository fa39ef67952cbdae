/* A JVM's counters and its class histogram, either of which its owner can forge. */
#include "runtime/hotspot/histogram.h"
#include "runtime/hotspot/perf_data.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(GHashTable) types = histogram_parse(text ?: "");
    g_autoptr(GList) names = g_hash_table_get_keys(types);
    struct perf_data counters;

    for (const GList *name = names; name; name = name->next)
        g_assert(g_utf8_validate(name->data, -1, NULL));
    perf_data_parse(data, size, &counters);
    for (uint32_t i = 0; i < counters.spaces.count; i++)
        g_assert(counters.spaces.offsets[i] + sizeof(uint64_t) <= size);
    return 0;
}
