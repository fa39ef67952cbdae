/* Implements bpf/walk/walk.h for the host: its reads, and the loops that bpf_loop runs in the
 * kernel. */
#include "unwind/host_walk.h"

#include <string.h>

#include "bpf/stack/step.h"

static bool read_copy(const struct walk_source *source, uint64_t address, void *out, size_t size)
{
    uint64_t offset = address - source->copy_start;

    if (offset > source->copy_bytes || size > source->copy_bytes - offset)
        return false;
    memcpy(out, source->copy + offset, size);
    return true;
}

static bool read_live(struct walk_source *source, uint64_t address, void *out, size_t size)
{
    uint64_t offset = address % WALK_LINE_BYTES;
    uint64_t start = address - offset;
    struct walk_line *line = &source->lines[start / WALK_LINE_BYTES % WALK_LINES];

    if (!start || offset + size > WALK_LINE_BYTES)
        return process_memory_read(source->memory, address, out, size) == 0;
    if (line->address != start)
        line->address =
            process_memory_read(source->memory, start, line->bytes, WALK_LINE_BYTES) ? 0 : start;
    memcpy(out, line->bytes + offset, size);
    return line->address == start;
}

bool walk_read(struct walk *walk, __u64 address, void *out, __u32 size)
{
    struct walk_source *source = walk->source;

    return read_copy(source, address, out, size) ||
           (source->memory && read_live(source, address, out, size));
}

bool walk_read_stack(struct walk *walk, __u64 address, __u64 *out)
{
    return address % 8 == 0 && read_copy(walk->source, address, out, sizeof(*out));
}

const void *walk_runtime_data(struct walk *walk, enum walk_runtime runtime)
{
    return walk->source->runtime_data[runtime];
}

void host_walk_interpreters(struct walk *walk, unsigned interpreters)
{
    walk->interpreters = interpreters;
    memset(walk->state, 0, sizeof(walk->state));
    for (int i = 0; i < WALK_MAX_STEPS && walk_interpreters(walk); i++)
        continue;
}

enum walk_result host_walk(struct walk *walk)
{
    const struct walk_source *source = walk->source;

    memset(walk->state, 0, sizeof(walk->state));
    for (int i = 0; i < WALK_MAX_STEPS; i++) {
        struct walk_code code = {0};
        enum walk_result result = source->find_code(source->data, walk_lookup_pc(walk), &code);

        if (result == WALK_CONTINUE)
            result = walk_step(walk, &code);
        if (result != WALK_CONTINUE)
            return result;
    }
    return WALK_TRUNCATED;
}
