/* The runtime has a table of the methods that it implements, with each address before its name. */
#include "runtime/coreclr/monitor.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

#include "runtime/common/peek.h"

enum {
    MAX_SEGMENT_BYTES = 4 << 20,
    MAX_STUBS = 3,
    CALL_RELATIVE = 0xe8,
    CALL_INDIRECT = 0x15ff,
    JUMP_INDIRECT = 0x25ff,
    LOAD_RAX = 0xb848, /* which a stub follows with a jump there */
};

/* The address of the bytes in a segment that has just those flags, or 0. */
static uint64_t find_bytes(const struct runtime_target *target, uint64_t flags, const void *bytes,
                           size_t count)
{
    const struct file_layout *file = symbol_file_layout(target->file);

    for (size_t i = 0; i < file->segment_count; i++) {
        const struct file_segment *segment = &file->segments[i];
        uint64_t start = segment->address + target->bias;
        size_t size_bytes = MIN(segment->file_bytes, MAX_SEGMENT_BYTES);

        if (segment->flags != flags)
            continue;

        g_autofree char *data = g_malloc(size_bytes + 1);
        const char *found = process_memory_read(target->memory, start, data, size_bytes)
                                ? NULL
                                : memmem(data, size_bytes, bytes, count);

        if (found)
            return start + (found - data);
    }
    return 0;
}

uint64_t coreclr_find_monitor_enter(const struct runtime_target *target)
{
    uint64_t name = find_bytes(target, PF_R, CORECLR_MONITOR_ENTER, sizeof(CORECLR_MONITOR_ENTER));
    uint64_t entry = name ? find_bytes(target, PF_R | PF_W, &name, sizeof(name)) : 0;

    return entry ? peek_word(target->memory, entry - sizeof(uint64_t)) : 0;
}

/* What the instruction that ends there points at. */
static uint64_t relative_to(const struct process_memory *memory, uint64_t end)
{
    return end + peek_int(memory, end - sizeof(int32_t));
}

bool coreclr_calls(const struct process_memory *memory, uint64_t return_address, uint64_t function)
{
    uint64_t opcode = peek_bytes(memory, return_address - 6, 2);

    if (opcode >> 8 != CALL_RELATIVE && opcode != CALL_INDIRECT)
        return false;

    uint64_t callee = relative_to(memory, return_address);

    if (opcode == CALL_INDIRECT)
        callee = peek_word(memory, callee);
    for (int i = 0; i < MAX_STUBS && callee != function; i++) {
        opcode = peek_bytes(memory, callee, 2);
        if (opcode != JUMP_INDIRECT && opcode != LOAD_RAX)
            return false;
        callee =
            peek_word(memory, opcode == LOAD_RAX ? callee + 2 : relative_to(memory, callee + 6));
    }
    return callee == function;
}
