/* Finds a cgroup's path from its ID, and parses the unit and container out of it. The ID is also
 * the cgroup's file handle, so no search is needed. */
#include "process/labels.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

enum {
    CONTAINER_ID_CHARS = 64,
    MAX_CACHED = 4096,
    FILEID_KERNFS = 0xfe
};

struct label_cache {
    const char *mount;
    int mount_fd;
    GHashTable *by_id;
};

/* Runtimes name a container's cgroup by its ID alone, or as docker-ID.scope,
 * cri-containerd-ID.scope, crio-ID.scope, libpod-ID.scope or SLICE:cri-containerd:ID. Conmon's
 * cgroup has an ID too, but it is the container's monitor and not the container. */
static char *container_of(const char *component)
{
    size_t end = strlen(component) - (g_str_has_suffix(component, ".scope") ? strlen(".scope") : 0);
    size_t start = end;

    while (start > 0 && g_ascii_isxdigit(component[start - 1]))
        start--;
    if (end - start != CONTAINER_ID_CHARS || strstr(component, "conmon"))
        return NULL;
    if (start > 0 && !strchr("-:", component[start - 1]))
        return NULL;
    return g_strndup(component + start, CONTAINER_ID_CHARS);
}

void labels_parse(const char *cgroup, struct labels *out)
{
    *out = (struct labels){.cgroup = g_utf8_make_valid(cgroup, -1)};

    g_auto(GStrv) components = g_strsplit(out->cgroup, "/", -1);

    for (guint i = g_strv_length(components); i-- > 0;) {
        const char *component = components[i];

        if (!out->unit &&
            (g_str_has_suffix(component, ".service") || g_str_has_suffix(component, ".scope")))
            out->unit = g_strdup(component);
        if (!out->container)
            out->container = container_of(component);
    }
    out->unit = out->unit ? out->unit : g_strdup("");
    out->container = out->container ? out->container : g_strdup("");
}

void labels_clear(struct labels *labels)
{
    g_clear_pointer(&labels->cgroup, g_free);
    g_clear_pointer(&labels->unit, g_free);
    g_clear_pointer(&labels->container, g_free);
}

static void labels_free(void *labels)
{
    if (labels)
        labels_clear(labels);
    g_free(labels);
}

struct label_cache *label_cache_new(void)
{
    static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    struct label_cache *cache = g_new(struct label_cache, 1);

    *cache = (struct label_cache){NULL, -1, g_hash_table_new_full(NULL, NULL, NULL, labels_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(mounts) && cache->mount_fd < 0; i++) {
        struct statfs about;

        if (statfs(mounts[i], &about) == 0 && about.f_type == CGROUP2_SUPER_MAGIC) {
            cache->mount = mounts[i];
            cache->mount_fd = open(mounts[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        }
    }
    return cache;
}

void label_cache_free(struct label_cache *cache)
{
    if (!cache)
        return;
    fd_close(&cache->mount_fd);
    g_hash_table_unref(cache->by_id);
    g_free(cache);
}

static struct labels *look_up(const struct label_cache *cache, uint64_t cgroup_id)
{
    g_autofree struct file_handle *handle = g_malloc(sizeof(*handle) + sizeof(cgroup_id));

    handle->handle_bytes = sizeof(cgroup_id);
    handle->handle_type = FILEID_KERNFS;
    memcpy(handle->f_handle, &cgroup_id, sizeof(cgroup_id));

    AUTO_FD fd = open_by_handle_at(cache->mount_fd, handle, O_PATH | O_CLOEXEC);

    if (fd < 0)
        return NULL;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);

    if (!path || !g_str_has_prefix(path, cache->mount))
        return NULL;

    const char *inside = path + strlen(cache->mount);
    struct labels *labels = g_new(struct labels, 1);

    labels_parse(*inside ? inside : "/", labels);
    return labels;
}

const struct labels *label_cache_get(struct label_cache *cache, uint64_t cgroup_id)
{
    void *labels = NULL;

    if (g_hash_table_lookup_extended(cache->by_id, GSIZE_TO_POINTER(cgroup_id), NULL, &labels))
        return labels;
    if (g_hash_table_size(cache->by_id) >= MAX_CACHED)
        g_hash_table_remove_all(cache->by_id);
    labels = look_up(cache, cgroup_id);
    g_hash_table_insert(cache->by_id, GSIZE_TO_POINTER(cgroup_id), labels);
    return labels;
}
