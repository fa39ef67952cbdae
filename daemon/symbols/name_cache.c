/* Caches the frames of each address, and evicts the least recently used. Equal chains of frames are
 * stored once, in a second table keyed by their hash. */
#include "symbols/name_cache.h"

#include <malloc.h>
#include <string.h>
#include <xxhash.h>

enum {
    TABLE_SLOT_BYTES = 32,
    RECENT_BITS = 13
};

/* A direct-mapped cache in front of the hash table. The collector runs seldom, so the CPU's caches
 * are cold: a lookup here is one cache miss, and one in the table is six. */
struct recent {
    uint64_t owner;
    uint64_t address;
    const struct frame_chain *chain;
};

struct shared_chain {
    uint64_t hash;
    uint32_t entries;
    size_t size_bytes;
    struct frame_chain chain;
};

struct name_cache {
    GHashTable *entries;
    GHashTable *chains;
    GQueue by_use;      /* the answered entries, the most recent first */
    GPtrArray *retired; /* chains of reopened entries */
    size_t max_bytes;
    uint64_t *used_bytes;
    uint64_t freed_chains;
    struct recent recents[1 << RECENT_BITS];
};

static struct shared_chain *shared_of(const struct frame_chain *chain)
{
    return (struct shared_chain *)((char *)chain - offsetof(struct shared_chain, chain));
}

static void drop_shared(void *data)
{
    struct shared_chain *shared = data;

    for (size_t i = 0; i < shared->chain.count; i++)
        g_free((void *)shared->chain.frames[i]);
    g_free(shared);
}

static guint hash_key(const void *key)
{
    return (guint)XXH3_64bits(key, sizeof(struct name_key));
}

static gboolean keys_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct name_key)) == 0;
}

struct name_cache *name_cache_new(size_t max_bytes, uint64_t *used_bytes)
{
    struct name_cache *cache = g_new0(struct name_cache, 1);

    cache->entries = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    cache->chains = g_hash_table_new_full(g_int64_hash, g_int64_equal, drop_shared, NULL);
    cache->retired = g_ptr_array_new();
    cache->max_bytes = max_bytes;
    cache->used_bytes = used_bytes;
    return cache;
}

void name_cache_free(struct name_cache *cache)
{
    g_hash_table_unref(cache->entries);
    g_hash_table_unref(cache->chains);
    g_ptr_array_unref(cache->retired);
    g_free(cache);
}

static size_t recent_index(const struct name_key *key)
{
    return (key->address + (key->owner << 32)) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS);
}

const struct frame_chain *name_cache_get_recent(const struct name_cache *cache,
                                                const struct name_key *key)
{
    const struct recent *recent = &cache->recents[recent_index(key)];

    return recent->owner == key->owner && recent->address == key->address ? recent->chain : NULL;
}

static void set_recent(struct name_cache *cache, const struct name_key *key,
                       const struct frame_chain *chain)
{
    if (key->time_ns == 0)
        cache->recents[recent_index(key)] = (struct recent){key->owner, key->address, chain};
}

struct name_entry *name_cache_get(struct name_cache *cache, const struct name_key *key,
                                  bool *is_new)
{
    struct name_entry *entry = g_hash_table_lookup(cache->entries, key);

    *is_new = !entry;
    if (!entry) {
        entry = g_new(struct name_entry, 1);
        *entry = (struct name_entry){.key = *key, .link.data = entry};
        g_hash_table_add(cache->entries, entry);
        *cache->used_bytes += sizeof(*entry) + TABLE_SLOT_BYTES;
    } else if (entry->chain) {
        g_queue_unlink(&cache->by_use, &entry->link);
        g_queue_push_head_link(&cache->by_use, &entry->link);
        set_recent(cache, key, entry->chain);
    }
    return entry;
}

static struct shared_chain *shared_new(uint64_t hash, const uint64_t range[2],
                                       const struct frame *frames, size_t count)
{
    struct shared_chain *shared = g_malloc(sizeof(*shared) + count * sizeof(struct frame *));

    *shared = (struct shared_chain){.hash = hash};
    shared->size_bytes = malloc_usable_size(shared) + TABLE_SLOT_BYTES;
    shared->chain.function_start = range[0];
    shared->chain.function_end = range[1];
    shared->chain.count = count;
    for (size_t i = 0; i < count; i++) {
        struct frame *copy = frame_copy(&frames[i]);

        shared->chain.frames[i] = copy;
        shared->size_bytes += malloc_usable_size(copy);
    }
    return shared;
}

void name_cache_answer(struct name_cache *cache, struct name_entry *entry, uint64_t function_start,
                       uint64_t function_end, struct frame *frames, size_t count)
{
    const uint64_t range[] = {function_start, function_end};
    uint64_t hash = XXH3_64bits(range, sizeof(range));

    for (size_t i = 0; i < count; i++) {
        frame_finish(&frames[i]);
        hash = XXH3_64bits_withSeed(&frames[i].identity, sizeof(frames[i].identity), hash);
    }

    struct shared_chain *shared = g_hash_table_lookup(cache->chains, &hash);

    if (!shared) {
        shared = shared_new(hash, range, frames, count);
        g_hash_table_add(cache->chains, shared);
        *cache->used_bytes += shared->size_bytes;
    }
    shared->entries++;
    entry->chain = &shared->chain;
    set_recent(cache, &entry->key, entry->chain);
    g_queue_push_head_link(&cache->by_use, &entry->link);
}

void name_cache_reopen(struct name_cache *cache, struct name_entry *entry)
{
    g_queue_unlink(&cache->by_use, &entry->link);
    g_ptr_array_add(cache->retired, shared_of(entry->chain));
    entry->chain = NULL;
    set_recent(cache, &entry->key, NULL);
}

static void leave_chain(struct name_cache *cache, struct shared_chain *shared)
{
    if (--shared->entries > 0)
        return;
    *cache->used_bytes -= shared->size_bytes;
    cache->freed_chains++;
    g_hash_table_remove(cache->chains, shared);
}

uint64_t name_cache_freed_chains(const struct name_cache *cache)
{
    return cache->freed_chains;
}

void name_cache_trim(struct name_cache *cache)
{
    for (guint i = 0; i < cache->retired->len; i++)
        leave_chain(cache, cache->retired->pdata[i]);
    g_ptr_array_set_size(cache->retired, 0);
    while (*cache->used_bytes > cache->max_bytes && cache->by_use.tail) {
        struct name_entry *entry = g_queue_pop_tail_link(&cache->by_use)->data;
        const bool is_recent = !entry->key.time_ns && name_cache_get_recent(cache, &entry->key);

        /* Hits in `recents` do not move an entry up the queue, so such an entry may still be in
         * use. Give it another turn. */
        if (is_recent) {
            set_recent(cache, &entry->key, NULL);
            g_queue_push_head_link(&cache->by_use, &entry->link);
            continue;
        }
        leave_chain(cache, shared_of(entry->chain));
        *cache->used_bytes -= sizeof(*entry) + TABLE_SLOT_BYTES;
        g_hash_table_remove(cache->entries, entry);
    }
}
