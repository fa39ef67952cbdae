/* Frames are named as Ruby 3.4 names them in a backtrace, in every release: `Shop#total`,
 * `Shop.open`, `block in Shop#total`. A cached function keeps the line of each position. */
#include "runtime/ruby/names.h"

#include <string.h>

#include "runtime/common/peek.h"

enum {
    MAX_POSITIONS = 1 << 15,
    DIRECT_RANKS = 54,
    RANKS_PER_WORD = 9,
    BLOCK_POSITIONS = 512,
};

/* A body's `insns_info`. */
struct ruby_lines {
    uint64_t entries; /* three ints each, of which the line is the first */
    uint64_t unused;
    uint32_t count;
    uint64_t ranks;
};

/* For each position, how many entries begin at it or before: a succinct bit vector. */
struct ruby_ranks {
    uint64_t direct[DIRECT_RANKS / RANKS_PER_WORD]; /* of seven bits each */
    struct ruby_rank_block {
        uint32_t rank;
        uint64_t word_ranks; /* of nine bits each, for all words but the first */
        uint64_t bits[BLOCK_POSITIONS / 64];
    } blocks[MAX_POSITIONS / BLOCK_POSITIONS];
};

static uint32_t rank_at(const struct ruby_ranks *ranks, uint32_t position)
{
    if (position < DIRECT_RANKS)
        return ranks->direct[position / RANKS_PER_WORD] >> (position % RANKS_PER_WORD * 7) & 127;
    position -= DIRECT_RANKS;

    const struct ruby_rank_block *block = &ranks->blocks[position / BLOCK_POSITIONS];
    uint32_t word = position % BLOCK_POSITIONS / 64;

    return block->rank + (word ? block->word_ranks >> (9 * (word - 1)) & 511 : 0) +
           __builtin_popcountll(block->bits[word] << (63 - position % 64));
}

static size_t ranks_bytes(size_t positions)
{
    if (positions <= DIRECT_RANKS)
        return (positions + RANKS_PER_WORD - 1) / RANKS_PER_WORD * sizeof(uint64_t);
    return offsetof(struct ruby_ranks, blocks) + (positions - DIRECT_RANKS + BLOCK_POSITIONS - 1) /
                                                     BLOCK_POSITIONS *
                                                     sizeof(struct ruby_rank_block);
}

static void read_lines(const struct ruby_reader *ruby, uint64_t body, uint32_t *out, size_t count)
{
    const struct process_memory *memory = ruby->reader.memory;
    struct ruby_lines lines;
    struct ruby_ranks ranks = {0};

    if (process_memory_read(memory, body + (ruby->version == 31 ? 120 : 112), &lines,
                            sizeof(lines)))
        return;
    lines.count = MIN(lines.count, MAX_POSITIONS);

    g_autofree int32_t *entries = g_new(int32_t, 3 * (size_t)lines.count);

    if (process_memory_read(memory, lines.entries, entries, 3 * sizeof(*entries) * lines.count) ||
        (lines.count > 1 && process_memory_read(memory, lines.ranks, &ranks, ranks_bytes(count))))
        return;
    for (size_t position = 0; position < count; position++) {
        size_t index = lines.count > 1 ? rank_at(&ranks, position) - 1 : 0;

        out[position] = index < lines.count ? MAX(entries[3 * index], 0) : 0;
    }
}

/* A label ends with its base label, which is the method's name. */
static char *qualify(const char *label, const char *base_label, const char *prefix)
{
    if (!prefix || !base_label || !g_str_has_suffix(label, base_label))
        return g_strdup(label);
    return g_strdup_printf("%.*s%s%s", (int)(strlen(label) - strlen(base_label)), label, prefix,
                           base_label);
}

static struct known_function *read_code(struct ruby_reader *ruby, const struct walk_frame *raw,
                                        struct function_key key)
{
    const struct process_memory *memory = ruby->reader.memory;
    uint64_t address = peek_word(memory, raw->object + RUBY_ISEQ_BODY);
    struct ruby_body body;

    if (process_memory_read(memory, address, &body, sizeof(body)) ||
        ruby_cookie(&body) != raw->cookie)
        return NULL;

    g_autofree char *label = ruby_string(ruby, body.label);
    g_autofree char *base_label = ruby_string(ruby, body.base_label);
    g_autofree char *file = ruby_path(ruby, body.path);
    g_autofree char *prefix = ruby_method_prefix(ruby, walk_packed_address(raw->detail));

    /* The iseq may have been freed meanwhile, and its strings' slots taken by others. */
    if (!label || !file || peek_word(memory, raw->object + RUBY_ISEQ_BODY) != address ||
        !peek_word(memory, raw->object))
        return NULL;

    g_autofree char *name = qualify(label, base_label, prefix);
    int32_t first_line = (int32_t)body.first_line >> (ruby->version == 31);
    struct frame frame = {.name = name, .file = file, .first_line = MAX(first_line, 0)};
    size_t count = MIN(body.code_words, MAX_POSITIONS);
    struct known_function *function =
        reader_add(&ruby->reader, key, frame, count * sizeof(uint32_t));

    read_lines(ruby, address, (uint32_t *)function->extra, count);
    return function;
}

static struct known_function *read_c_method(struct ruby_reader *ruby, const struct walk_frame *raw,
                                            struct function_key key)
{
    g_autofree char *method = raw->object ? ruby_id_name(ruby, raw->detail) : NULL;
    g_autofree char *prefix = ruby_method_prefix(ruby, raw->object);
    g_autofree char *name = g_strconcat(prefix ?: "", method, NULL);
    struct frame frame = {.name = name, .category = CATEGORY_CORE};

    return method ? reader_add(&ruby->reader, key, frame, 0) : NULL;
}

/* A frame's position is just past the instruction that it runs. */
static uint32_t line_at(const struct known_function *function, uint64_t position)
{
    position -= position > 0;
    return function && position < function->extra_bytes / sizeof(uint32_t)
               ? ((const uint32_t *)function->extra)[position]
               : 0;
}

void ruby_name_frame(void *state, const struct walk_frame *raw, struct frame_sink *sink)
{
    static const struct frame collector = {.name = "(garbage collector)",
                                           .category = CATEGORY_CORE};
    struct ruby_reader *ruby = state;
    bool is_code = raw->type == RUBY_FRAME_CODE;
    struct function_key key = {{raw->object, (uint64_t)raw->type << 32 | raw->cookie,
                                is_code ? walk_packed_address(raw->detail) : raw->detail}};
    struct known_function *function = reader_find(&ruby->reader, key);

    if (!function && raw->type == RUBY_FRAME_GC)
        function = reader_add(&ruby->reader, key, collector, 0);
    else if (!function && reader_may_read(&ruby->reader, sink))
        function = is_code ? read_code(ruby, raw, key) : read_c_method(ruby, raw, key);
    reader_emit(&ruby->reader, function, line_at(function, raw->detail & WALK_PACKED_MAX), sink);
}
