/* Finds a cgroup's path from its ID, and parses the unit and container out of it. The ID is also
 * the cgroup's file handle, so no search is needed. */
#include "process/cgroup_names.h"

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

struct cgroup_name_cache {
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

void cgroup_names_parse(const char *cgroup, struct cgroup_names *out)
{
    *out = (struct cgroup_names){.cgroup = g_utf8_make_valid(cgroup, -1)};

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

void cgroup_names_clear(struct cgroup_names *names)
{
    g_clear_pointer(&names->cgroup, g_free);
    g_clear_pointer(&names->unit, g_free);
    g_clear_pointer(&names->container, g_free);
}

static void cgroup_names_free(void *names)
{
    if (names)
        cgroup_names_clear(names);
    g_free(names);
}

struct cgroup_name_cache *cgroup_name_cache_new(void)
{
    static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    struct cgroup_name_cache *cache = g_new(struct cgroup_name_cache, 1);

    *cache = (struct cgroup_name_cache){NULL, -1,
                                        g_hash_table_new_full(NULL, NULL, NULL, cgroup_names_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(mounts) && cache->mount_fd < 0; i++) {
        struct statfs about;

        if (statfs(mounts[i], &about) == 0 && about.f_type == CGROUP2_SUPER_MAGIC) {
            cache->mount = mounts[i];
            cache->mount_fd = open(mounts[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        }
    }
    return cache;
}

void cgroup_name_cache_free(struct cgroup_name_cache *cache)
{
    if (!cache)
        return;
    fd_close(&cache->mount_fd);
    g_hash_table_unref(cache->by_id);
    g_free(cache);
}

static struct cgroup_names *look_up(const struct cgroup_name_cache *cache, uint64_t cgroup_id)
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
    struct cgroup_names *names = g_new(struct cgroup_names, 1);

    cgroup_names_parse(*inside ? inside : "/", names);
    return names;
}

const struct cgroup_names *cgroup_name_cache_get(struct cgroup_name_cache *cache,
                                                 uint64_t cgroup_id)
{
    void *names = NULL;

    if (g_hash_table_lookup_extended(cache->by_id, GSIZE_TO_POINTER(cgroup_id), NULL, &names))
        return names;
    if (g_hash_table_size(cache->by_id) >= MAX_CACHED)
        g_hash_table_remove_all(cache->by_id);
    names = look_up(cache, cgroup_id);
    g_hash_table_insert(cache->by_id, GSIZE_TO_POINTER(cgroup_id), names);
    return names;
}
