/* A perf map or jitdump that is read half written, and then whole. */
#include "base/cleanup.h"
#include "base/cursor.h"
#include "symbols/worker/jit_log.h"

/* The magic number and the header's size, which the fuzzer would be slow to guess. */
static const uint32_t dump_header[10] = {0x4a695444, 1, 40};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    const uint8_t mode = cursor_u8(&input);
    const uint64_t address = cursor_u16(&input);
    g_autoptr(GByteArray) content = g_byte_array_new();
    struct jit_log *log = jit_log_new(mode & 1);

    if (mode & 2)
        g_byte_array_append(content, (const uint8_t *)dump_header, sizeof(dump_header));
    g_byte_array_append(content, data + input.position, cursor_remaining(&input));
    for (size_t halves = 1; halves <= 2; halves++) {
        AUTO_FD fd = sealed_memory_new(content->data, content->len * halves / 2);
        struct naming naming = {0};

        jit_log_follow(log, fd, halves == 1 ? address : UINT64_MAX);
        jit_log_name(log, fd, address, &naming);
        g_assert(!naming.count ||
                 (naming.function_start <= address && address < naming.function_end));
        naming_clear(&naming);
    }
    jit_log_free(log);
    return 0;
}
