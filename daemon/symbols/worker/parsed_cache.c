/* Evicts parsed files by age and by memory. libdw does not report its memory use, so the whole heap
 * is measured. */
#include "symbols/worker/parsed_cache.h"

#include <malloc.h>

#include "base/clock.h"

enum {
    MAX_ENTRIES = 1024,
    HEAP_BUDGET_BYTES = 48 * 1024 * 1024
};

#define TRIM_INTERVAL_NS (100 * NS_PER_MS)
#define DWARF_IDLE_NS (20 * NS_PER_SECOND)
#define ENTRY_IDLE_NS (10 * NS_PER_MINUTE)

struct parsed_entry {
    uint64_t key;
    int64_t used_ns;
    struct parsed parsed;
    GList link;
};

struct parsed_cache {
    GHashTable *entries;
    GQueue by_use; /* the most recent first */
    int64_t trimmed_ns;
};

static void entry_free(void *pointer)
{
    struct parsed_entry *entry = pointer;

    g_clear_pointer(&entry->parsed.binary, binary_free);
    g_clear_pointer(&entry->parsed.kernel, kallsyms_free);
    g_clear_pointer(&entry->parsed.jit, jit_log_free);
    g_clear_pointer(&entry->parsed.script, source_map_free);
    g_free(entry);
}

struct parsed_cache *parsed_cache_new(void)
{
    struct parsed_cache *cache = g_new0(struct parsed_cache, 1);

    cache->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, entry_free);
    return cache;
}

void parsed_cache_free(struct parsed_cache *cache)
{
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

static void drop(struct parsed_cache *cache, struct parsed_entry *entry)
{
    g_queue_unlink(&cache->by_use, &entry->link);
    g_hash_table_remove(cache->entries, &entry->key);
}

struct parsed *parsed_cache_get(struct parsed_cache *cache, uint64_t key, int64_t now_ns)
{
    struct parsed_entry *entry = g_hash_table_lookup(cache->entries, &key);

    if (entry) {
        g_queue_unlink(&cache->by_use, &entry->link);
    } else {
        if (cache->by_use.length == MAX_ENTRIES)
            drop(cache, cache->by_use.tail->data);
        entry = g_new(struct parsed_entry, 1);
        *entry = (struct parsed_entry){.key = key, .link.data = entry};
        g_hash_table_insert(cache->entries, &entry->key, entry);
    }
    entry->used_ns = now_ns;
    g_queue_push_head_link(&cache->by_use, &entry->link);
    return &entry->parsed;
}

void parsed_cache_release(struct parsed_cache *cache, uint64_t key)
{
    struct parsed_entry *entry = g_hash_table_lookup(cache->entries, &key);

    if (entry && entry->parsed.binary)
        binary_close_files(entry->parsed.binary);
    else if (entry)
        drop(cache, entry);
}

static size_t heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

/* Over budget, DWARF goes first: the indexes are small, and cheap to keep. The entry in use stays,
 * or it would be parsed again for every request. */
static void enforce_budget(struct parsed_cache *cache)
{
    for (GList *link = cache->by_use.tail; link != cache->by_use.head; link = link->prev) {
        struct binary *binary = ((struct parsed_entry *)link->data)->parsed.binary;

        if (!binary || !binary_holds_files(binary))
            continue;
        if (heap_bytes() <= HEAP_BUDGET_BYTES)
            return;
        binary_close_files(binary);
    }
    while (cache->by_use.length > 1 && heap_bytes() > 2 * HEAP_BUDGET_BYTES)
        drop(cache, cache->by_use.tail->data);
}

static void drop_idle(struct parsed_cache *cache, int64_t now_ns)
{
    for (GList *link = cache->by_use.tail, *newer; link; link = newer) {
        struct parsed_entry *entry = link->data;

        newer = link->prev;
        if (now_ns - entry->used_ns < DWARF_IDLE_NS)
            return;
        if (now_ns - entry->used_ns > ENTRY_IDLE_NS)
            drop(cache, entry);
        else if (entry->parsed.binary)
            binary_close_files(entry->parsed.binary);
    }
}

void parsed_cache_trim(struct parsed_cache *cache, int64_t now_ns)
{
    if (now_ns - cache->trimmed_ns < TRIM_INTERVAL_NS)
        return;
    cache->trimmed_ns = now_ns;
    drop_idle(cache, now_ns);
    enforce_budget(cache);
    malloc_trim(0);
}
