/* Interning: a cache by 64-bit hash, then the store's index, then a new entry. */
#include "store/write/dictionary.h"

#include <string.h>
#include <xxhash.h>

/* An entry takes about 40 bytes. */
static const guint cache_bounds[TABLE_COUNT] = {
    [TABLE_NAMES] = 1 << 14,
    [TABLE_STACKS] = 240000,
    [TABLE_FRAMES] = 60000,
};

static const char *const last_id_queries[TABLE_COUNT] = {
    [TABLE_PROCESSES] = "SELECT max(id) FROM processes",
    [TABLE_NAMES] = "SELECT max(id) FROM names",
    [TABLE_STACKS] = "SELECT max(id) FROM stacks",
    [TABLE_FRAMES] = "SELECT max(id) FROM frames",
};

void dictionary_init(struct dictionary *dictionary, struct sql *sql, GPtrArray *write_queue)
{
    *dictionary = (struct dictionary){.sql = sql, .write_queue = write_queue};
    dictionary->prefixes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (int table = 0; table < TABLE_COUNT; table++) {
        if (cache_bounds[table])
            dictionary->caches[table] = g_hash_table_new(NULL, NULL);
        dictionary->last_ids[table] = sql_run(sql, last_id_queries[table], SQL_NO_VALUES);
    }
}

void dictionary_clear(struct dictionary *dictionary)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        g_clear_pointer(&dictionary->caches[table], g_hash_table_unref);
    g_clear_pointer(&dictionary->prefixes, g_array_unref);
    g_clear_pointer(&dictionary->bitmap, gc_bitmap_free);
}

void dictionary_trim(struct dictionary *dictionary, bool all)
{
    for (int table = 0; table < TABLE_COUNT; table++)
        if (dictionary->caches[table] &&
            (all || g_hash_table_size(dictionary->caches[table]) > cache_bounds[table]))
            g_hash_table_remove_all(dictionary->caches[table]);
}

static uint64_t cached(const struct dictionary *dictionary, enum dictionary_table table,
                       uint64_t hash)
{
    return (uintptr_t)g_hash_table_lookup(dictionary->caches[table], (void *)hash);
}

static uint64_t remember(struct dictionary *dictionary, enum dictionary_table table, uint64_t hash,
                         uint64_t id)
{
    g_hash_table_insert(dictionary->caches[table], (void *)hash, (void *)id);
    gc_bitmap_set(dictionary->bitmap, table, id);
    return id;
}

static bool is_full(const struct dictionary *dictionary)
{
    return dictionary->write_queue->len >= WRITE_QUEUE_MAX_CHANGES;
}

uint64_t dictionary_name(struct dictionary *dictionary, const char *text)
{
    if (!text || !*text)
        return 0;
    uint64_t hash = XXH3_64bits(text, strlen(text));
    uint64_t id = cached(dictionary, TABLE_NAMES, hash);

    if (id || is_full(dictionary))
        return id;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    sqlite3_stmt *find =
        sql_query(dictionary->sql, "SELECT id FROM names WHERE text = ?", SQL_NO_VALUES);

    sqlite3_bind_text(find, 1, valid, -1, SQLITE_STATIC);
    id = sql_finish(dictionary->sql, find);
    if (!id) {
        id = ++dictionary->last_ids[TABLE_NAMES];
        write_queue_add(dictionary->write_queue, "REPLACE INTO names VALUES (?, ?)", SQL_VALUES(id),
                        (const char *[]){valid, NULL});
    }
    return remember(dictionary, TABLE_NAMES, hash, id);
}

static uint64_t find_frame(struct dictionary *dictionary, const struct frame *frame)
{
    uint64_t id = cached(dictionary, TABLE_FRAMES, frame->identity);

    if (id)
        return id;
    return sql_run(dictionary->sql, "SELECT id FROM frames WHERE identity = ?",
                   SQL_VALUES(frame->identity));
}

static uint64_t find_node(struct dictionary *dictionary, uint64_t parent, uint64_t frame)
{
    return sql_run(dictionary->sql, "SELECT id FROM stacks WHERE parent = ? AND frame = ?",
                   SQL_VALUES(parent, frame));
}

static uint64_t intern_frame(struct dictionary *dictionary, const struct frame *frame)
{
    uint64_t id = find_frame(dictionary, frame);

    if (!id) {
        dictionary->added_bytes += FRAME_BYTES + strlen(frame->name) + strlen(frame->signature) +
                                   strlen(frame->file) + strlen(frame->module) +
                                   strlen(frame->build_id);
        id = ++dictionary->last_ids[TABLE_FRAMES];
        write_queue_add(dictionary->write_queue,
                        "REPLACE INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        SQL_VALUES(id, frame->identity, frame->kind, frame->category, frame->tier,
                                   frame->flags, frame->line, frame->first_line, frame->offset),
                        (const char *[]){frame->name, frame->signature, frame->file, frame->module,
                                         frame->build_id, NULL});
    }
    return remember(dictionary, TABLE_FRAMES, frame->identity, id);
}

/* Once a stack is new so are its callees, and `*is_new` saves looking for them. */
static uint64_t intern_node(struct dictionary *dictionary, uint64_t hash, uint64_t parent,
                            const struct frame *frame, bool *is_new)
{
    uint64_t frame_id = intern_frame(dictionary, frame);
    uint64_t id = *is_new ? 0 : find_node(dictionary, parent, frame_id);

    if (!id) {
        *is_new = true;
        dictionary->added_bytes += STACK_BYTES;
        id = ++dictionary->last_ids[TABLE_STACKS];
        write_queue_add(dictionary->write_queue, "REPLACE INTO stacks VALUES (?, ?, ?)",
                        SQL_VALUES(id, parent, frame_id), NULL);
    }
    return remember(dictionary, TABLE_STACKS, hash, id);
}

/* Identities are well mixed already, so one round of multiplying and folding is enough. */
static uint64_t extend_hash(uint64_t prefix, uint64_t identity)
{
    uint64_t hash = (prefix ^ (prefix >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + identity;

    return hash ^ (hash >> 32);
}

/* Hashes each prefix of the stack into `prefixes`. Returns the ID of the longest one that is
 * cached, and sets `*depth` to its length. */
static uint64_t cached_prefix(struct dictionary *dictionary, const struct store_stack *stack,
                              size_t *depth)
{
    uint64_t *hashes = (void *)g_array_set_size(dictionary->prefixes, stack->depth)->data;

    for (size_t i = 0; i < stack->depth; i++)
        hashes[i] = extend_hash(i ? hashes[i - 1] : 1, stack->frames[i]->identity);
    for (*depth = stack->depth; *depth > 0; --*depth) {
        uint64_t id = cached(dictionary, TABLE_STACKS, hashes[*depth - 1]);

        if (id)
            return id;
    }
    return 0;
}

uint64_t dictionary_stack(struct dictionary *dictionary, const struct store_stack *stack)
{
    size_t depth;
    uint64_t id = cached_prefix(dictionary, stack, &depth);
    bool is_new = false;

    for (; depth < stack->depth; depth++)
        id = intern_node(dictionary, g_array_index(dictionary->prefixes, uint64_t, depth), id,
                         stack->frames[depth], &is_new);
    return id;
}

uint64_t dictionary_known_stack(struct dictionary *dictionary, const struct store_stack *stack)
{
    size_t depth;
    uint64_t id = cached_prefix(dictionary, stack, &depth);

    for (; depth < stack->depth; depth++) {
        uint64_t frame = find_frame(dictionary, stack->frames[depth]);

        id = frame ? find_node(dictionary, id, frame) : 0;
        if (!id)
            return 0;
        remember(dictionary, TABLE_STACKS, g_array_index(dictionary->prefixes, uint64_t, depth),
                 id);
    }
    return id;
}

uint64_t dictionary_marker(struct dictionary *dictionary, uint64_t parent, const char *name)
{
    struct frame frame = {.name = name, .kind = FRAME_MARKER};
    bool is_new = false;

    frame_seal(&frame);
    uint64_t hash = XXH3_64bits_withSeed(&parent, sizeof(parent), frame.identity);
    uint64_t id = cached(dictionary, TABLE_STACKS, hash);

    return id ? id : intern_node(dictionary, hash, parent, &frame, &is_new);
}
