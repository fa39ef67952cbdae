/* From a v2 cgroup to its path, systemd unit and container. */
#pragma once

#include <stdint.h>

/* Each is valid UTF-8, and empty if there is none. */
struct labels {
    char *cgroup;
    char *unit;
    char *container;
};

/* Fills `out` from a path such as "/system.slice/nginx.service". */
void labels_parse(const char *cgroup, struct labels *out);
void labels_clear(struct labels *labels);

struct label_cache;

struct label_cache *label_cache_new(void);
void label_cache_free(struct label_cache *cache);

/* Reads nothing of any process. The answer is valid until the next call, and is NULL for a cgroup
 * that was removed before it was first asked for. */
const struct labels *label_cache_get(struct label_cache *cache, uint64_t cgroup_id);
