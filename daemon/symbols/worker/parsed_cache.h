/* A cache of what a symbol worker has parsed, under the client's keys. It is limited by count,
 * memory and idle time. */
#pragma once

#include "symbols/worker/binary.h"
#include "symbols/worker/jit_log.h"
#include "symbols/worker/kallsyms.h"
#include "symbols/worker/source_map.h"

/* At most one is set. A caller that finds them all NULL parses the file and sets one. */
struct parsed {
    struct binary *binary;
    struct kallsyms *kernel;
    struct jit_log *jit;
    struct source_map *script;
};

struct parsed_cache;

struct parsed_cache *parsed_cache_new(void);
void parsed_cache_free(struct parsed_cache *cache);
struct parsed *parsed_cache_get(struct parsed_cache *cache, uint64_t key, int64_t now_ns);

/* A binary keeps its indexes, which need no file, for when it runs again. */
void parsed_cache_release(struct parsed_cache *cache, uint64_t key);

/* Call it between requests, and every few seconds without them. */
void parsed_cache_trim(struct parsed_cache *cache, int64_t now_ns);
