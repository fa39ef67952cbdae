/* A cache from an address to its frames, with a limit on its memory. */
#pragma once

#include "symbols/symbolizer.h"

struct name_cache;

struct name_key {
    uint64_t owner; /* a serial number; an owner takes a new one to discard its names */
    uint64_t address;
    uint64_t time_ns; /* 0 unless names differ with time */
};

struct name_entry {
    struct name_key key;
    const struct frame_chain *chain; /* NULL while a lookup is pending; it is then never evicted */
    uint64_t as_of_ns;
    GList link;
};

/* `used_bytes` is kept up to date. */
struct name_cache *name_cache_new(size_t max_bytes, uint64_t *used_bytes);
void name_cache_free(struct name_cache *cache);

/* A fast lookup among recent results of name_cache_get(), for a key without a time. May be NULL. */
const struct frame_chain *name_cache_get_recent(const struct name_cache *cache,
                                                const struct name_key *key);

/* Finds an entry, or makes a pending one and sets `is_new`. */
struct name_entry *name_cache_get(struct name_cache *cache, const struct name_key *key,
                                  bool *is_new);

/* Fills in a pending entry, copying the frames. */
void name_cache_answer(struct name_cache *cache, struct name_entry *entry, uint64_t function_start,
                       uint64_t function_end, struct frame *frames, size_t count);

/* Makes an answered entry pending again. Its old chain stays valid until name_cache_trim(). */
void name_cache_reopen(struct name_cache *cache, struct name_entry *entry);

/* Evicts the least recently used answers until the cache is within its limit. */
void name_cache_trim(struct name_cache *cache);

/* How many chains have been freed so far. */
uint64_t name_cache_freed_chains(const struct name_cache *cache);
