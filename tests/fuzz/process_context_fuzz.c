/* The payload of OpenTelemetry's process context, and then the same bytes as a stack's labels. */
#include "collect/inspect/label_words.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct process_context context = {0};
    g_autofree uint64_t *words = g_memdup2(data, size / 8 * 8);
    bool is_partial;

    process_context_parse(&context, data, size);

    g_autofree struct label_set *set =
        label_words_read(words, size / 8, &context, NULL, &is_partial);

    for (uint32_t i = 0; set && i < set->count; i++) {
        g_assert(*set->labels[i].key && *set->labels[i].value);
        g_assert(i == 0 || strcmp(set->labels[i - 1].key, set->labels[i].key) < 0);
    }
    process_context_clear(&context);
    return 0;
}
