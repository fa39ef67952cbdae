/* Answers about addresses, bounded by memory. Addresses with equal answers share one chain. */
#pragma once

#include "symbols/symbolizer.h"

struct name_cache;

struct name_key {
    uint64_t owner; /* a serial number: an owner forgets its names by taking a new one */
    uint64_t address;
    uint64_t time_ns; /* 0 unless names differ with time */
};

struct name_entry {
    struct name_key key;
    const struct frame_chain *chain; /* NULL while the question is open; it is then never dropped */
    uint64_t as_of_ns;
    GList link;
};

/* `used_bytes` is kept up to date. */
struct name_cache *name_cache_new(size_t max_bytes, uint64_t *used_bytes);
void name_cache_free(struct name_cache *cache);

/* A shortcut to what name_cache_get() has lately found, for a key without a time; or NULL. */
const struct frame_chain *name_cache_get_recent(const struct name_cache *cache,
                                                const struct name_key *key);

/* Finds an entry, or makes an open one and sets `is_new`. */
struct name_entry *name_cache_get(struct name_cache *cache, const struct name_key *key,
                                  bool *is_new);

/* Closes an open entry's question, copying the frames. */
void name_cache_answer(struct name_cache *cache, struct name_entry *entry, uint64_t function_start,
                       uint64_t function_end, struct frame *frames, size_t count);

/* Opens an answered entry again. Its old chain stays valid until name_cache_trim(). */
void name_cache_reopen(struct name_cache *cache, struct name_entry *entry);

/* Drops the answers used longest ago, down to the bound. */
void name_cache_trim(struct name_cache *cache);
