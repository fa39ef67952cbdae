/* Containers' names, for a caller that can wait only a moment for a disk. One thread only. */
#pragma once

#include <stdint.h>

#include "process/container_state.h"

struct container_cache;

/* `root` is where the host's files are. */
struct container_cache *container_cache_new(const char *root);

/* Does not wait for threads that hang. */
void container_cache_free(struct container_cache *cache);

/* Returns what is known so far, or NULL outside a container; it is valid until the next call. `id`
 * is the cgroup's container, or empty. Ask again later while `may_grow` is set. */
const struct container_names *container_cache_get(struct container_cache *cache, const char *cgroup,
                                                  const char *id, int64_t now_ns, bool *may_grow);
