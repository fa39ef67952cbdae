/* Implements bpf/walk/walk.h for the host: its reads, and the loops that bpf_loop runs in the
 * kernel. */
#include "unwind/host_walk.h"

#include <glib.h>
#include <string.h>

#include "bpf/stack/step.h"

enum {
    PAGE_BYTES = 4096
};

struct copy_piece {
    uint64_t start;
    const uint8_t *bytes;
    size_t size_bytes;
};

static bool holds(const struct copy_piece *piece, uint64_t address, size_t size)
{
    uint64_t offset = address - piece->start;

    return offset <= piece->size_bytes && size <= piece->size_bytes - offset;
}

static bool read_copy(const struct walk *walk, uint64_t address, void *out, size_t size,
                      struct copy_piece *piece)
{
    const struct walk_source *source = walk->source;
    size_t far_bytes = MIN(walk->registers.far_bytes, source->copy_bytes);
    size_t near_bytes = source->copy_bytes - far_bytes;

    *piece = (struct copy_piece){source->copy_start, source->copy, near_bytes};
    if (far_bytes && !holds(piece, address, size))
        *piece =
            (struct copy_piece){walk->registers.far_start, source->copy + near_bytes, far_bytes};
    if (!holds(piece, address, size))
        return false;
    memcpy(out, piece->bytes + (address - piece->start), size);
    return true;
}

/* A page that BPF could not read is all zeros in the copy, and a return address of 0 would pass
 * for a fiber's root. */
static bool was_page_absent(const struct copy_piece *piece, uint64_t address)
{
    uint64_t page = address - address % PAGE_BYTES;
    size_t end = MIN(page + PAGE_BYTES - piece->start, piece->size_bytes);

    for (size_t at = MAX(page, piece->start) - piece->start; at < end; at++) {
        if (piece->bytes[at])
            return false;
    }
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

GHashTable *host_walk_reads_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static bool read_kept(struct walk_source *source, uint64_t address, void *out, size_t size)
{
    void *key = (void *)(address | (uint64_t)size << 48);
    const void *kept = source->reads ? g_hash_table_lookup(source->reads, key) : NULL;

    if (address >> 48)
        return false;
    if (kept) {
        memcpy(out, kept, size);
        return true;
    }
    if (!read_live(source, address, out, size))
        return false;
    if (source->reads)
        g_hash_table_insert(source->reads, key, g_memdup2(out, size));
    return true;
}

bool walk_read(struct walk *walk, __u64 address, void *out, __u32 size)
{
    struct walk_source *source = walk->source;
    struct copy_piece piece;

    return read_copy(walk, address, out, size, &piece) ||
           (source->memory && read_kept(source, address, out, size));
}

bool walk_read_stack(struct walk *walk, __u64 address, __u64 *out)
{
    struct copy_piece piece;

    return address % 8 == 0 && read_copy(walk, address, out, sizeof(*out), &piece) &&
           (*out || !was_page_absent(&piece, address));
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
