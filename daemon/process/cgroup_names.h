/* From a v2 cgroup to its path, systemd unit and container. */
#pragma once

#include <stdint.h>

/* Each is valid UTF-8, and empty if there is none. */
struct cgroup_names {
    char *cgroup;
    char *unit;
    char *container;
};

/* Fills `out` from a path such as "/system.slice/nginx.service". */
void cgroup_names_parse(const char *cgroup, struct cgroup_names *out);
void cgroup_names_clear(struct cgroup_names *names);

struct cgroup_name_cache;

struct cgroup_name_cache *cgroup_name_cache_new(void);
void cgroup_name_cache_free(struct cgroup_name_cache *cache);

/* Reads nothing of any process. The answer is valid until the next call, and is NULL for a cgroup
 * that was removed before it was first asked for. */
const struct cgroup_names *cgroup_name_cache_get(struct cgroup_name_cache *cache,
                                                 uint64_t cgroup_id);
