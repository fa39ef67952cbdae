/* Finds a container's names in what its runtime and the kubelet keep on disk. It uses no socket,
 * and it can block for as long as a disk does. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum {
    CONTAINER_NAME_SIZE = 254 /* Kubernetes allows 253 characters */
};

/* Each has only letters, digits, `_`, `.` and `-`, and is empty if there is none. */
struct container_names {
    char pod[CONTAINER_NAME_SIZE];
    char pod_namespace[CONTAINER_NAME_SIZE];
    char name[CONTAINER_NAME_SIZE];
    char workload[CONTAINER_NAME_SIZE];
};

/* What a cgroup's path tells of where to look. */
struct container_key {
    char id[65];      /* empty for a pod's processes outside its containers */
    char pod_uid[37]; /* empty outside Kubernetes */
    bool is_podman;
    uid_t owner; /* of a rootless container; else 0 */
};

/* `id` is the cgroup's container, or empty. Returns false outside any container or pod. */
bool container_key_parse(const char *cgroup, const char *id, struct container_key *key);

/* Paths resolve inside `root_fd`. Returns false if some name is missing, and may yet be written. */
bool container_state_read(int root_fd, const struct container_key *key,
                          struct container_names *names);
