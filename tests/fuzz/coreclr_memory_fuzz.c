/* .NET's code ranges, methods, threads and metadata, and the names that a compiler makes. */
#include "bpf/walk/peek.h"
#include "runtime/common/peek.h"
#include "runtime/coreclr/code.h"
#include "runtime/coreclr/metadata.h"
#include "runtime/coreclr/names.h"
#include "runtime/coreclr/threads.h"
#include "tests/fuzz/forged_memory.h"

static void read_structures(const uint8_t *data, size_t size)
{
    const struct coreclr_layout layout = {8 + size % 2, 8, 16, 24, 32, 8, 0, 8, 16};
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct coreclr_reader clr = {.monitor_enter = FORGED_START,
                                 {forge_memory(data, size), FRAME_DOTNET},
                                 &layout,
                                 forged_word(0),
                                 forged_word(1),
                                 threads};
    struct frame_sink sink = {forged_check_frame};
    struct walk_frame raw = {.object = forged_word(100), .type = size % 2};

    raw.cookie = walk_mix(0, peek_word(clr.reader.memory, raw.object - 7));
    coreclr_name_frame(&clr, &raw, &sink);
    if (size % 64 == 0)
        coreclr_thread_name(&clr, 1);
    reader_forget(&clr);
}

/* Here the input is the memory as it is. */
static void read_file(const uint8_t *data, size_t size)
{
    const struct process_memory *memory = forge_memory(NULL, 0);
    struct metadata metadata;

    memcpy((void *)FORGED_START, data, MIN(size, FORGED_BYTES));
    coreclr_frame_words(memory, FORGED_START, FORGED_START + size % 64);
    for (uint32_t row = 0; row < 4 && metadata_open(memory, FORGED_START, &metadata); row++) {
        g_auto(GStrv) parts = metadata_method_name(memory, &metadata, 2 + row / 2, 1 + row);

        g_free(parts ? coreclr_readable_name(parts) : NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) parts = g_strsplit(text ?: "", " ", 8);

    g_free(coreclr_readable_name(parts));
    read_structures(data, size);
    read_file(data, size);
    return 0;
}
