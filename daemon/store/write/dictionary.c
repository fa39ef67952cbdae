/* Interns names and frames: it tries a cache by 64-bit hash, then the store's index, and then makes
 * a new entry. dictionary_stacks.c does the same for stacks. */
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
    dictionary->last_uncached_stack = dictionary->last_ids[TABLE_STACKS];
    dictionary->last_written_stack = dictionary->last_ids[TABLE_STACKS];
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
    dictionary->last_written_stack = dictionary->last_ids[TABLE_STACKS];
    for (int table = 0; table < TABLE_COUNT; table++) {
        if (!dictionary->caches[table] ||
            (!all && g_hash_table_size(dictionary->caches[table]) <= cache_bounds[table]))
            continue;
        g_hash_table_remove_all(dictionary->caches[table]);
        if (table == TABLE_STACKS)
            dictionary->last_uncached_stack = dictionary->last_ids[TABLE_STACKS];
    }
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

uint64_t dictionary_known_frame(struct dictionary *dictionary, const struct frame *frame)
{
    uint64_t id = cached(dictionary, TABLE_FRAMES, frame->identity);

    if (id)
        return id;
    return sql_run(dictionary->sql, "SELECT id FROM frames WHERE identity = ?",
                   SQL_VALUES(frame->identity));
}

uint64_t dictionary_frame(struct dictionary *dictionary, const struct frame *frame)
{
    uint64_t id = dictionary_known_frame(dictionary, frame);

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
