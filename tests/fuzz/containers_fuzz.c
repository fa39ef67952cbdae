/* Any bytes, taken as each file that names a container, as a log's name, a pod's and a cgroup's. */
#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "process/container_state.h"
#include "process/workload.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "/kubepods/pod0a1b2c3d00004000800000000000abcd"

static const char *const files[] = {
    "var/lib/docker/containers/" ID "/config.v2.json",
    "var/lib/containers/storage/overlay-containers/containers.json",
    "run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
    "etc/docker/daemon.json",
    "etc/containers/storage.conf",
    "etc/hostname",
    "etc/passwd",
    "var/log/pods/none",
    "var/log/containers/none",
};

static char *root;
static int root_fd;
static int content_fd;

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* All the files are one. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    root = g_dir_make_tmp("containers-XXXXXX", NULL);
    root_fd = open(root, O_PATH);
    content_fd = openat(root_fd, "content", O_RDWR | O_CREAT, 0600);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(root, files[i], NULL);
        g_autofree char *folder = g_path_get_dirname(path);

        if (g_mkdir_with_parents(folder, 0700) || linkat(root_fd, "content", root_fd, files[i], 0))
            abort();
    }
    return atexit(remove_root);
}

static void read_names(const char *cgroup)
{
    struct container_names names;
    struct container_key key;

    container_key_parse(cgroup, ID, &key);
    container_state_read(root_fd, &key, &names);
    g_autofree char *all =
        g_strconcat(names.pod, names.pod_namespace, names.name, names.workload, NULL);

    assert(!all[strspn(all, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-")]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autofree char *text = g_strndup((const char *)data, size_bytes);
    g_autofree char *name = g_strdelimit(g_strndup(text, NAME_MAX), "/", '-');
    g_autofree char *log =
        g_strconcat(size_bytes % 2 ? "var/log/pods/" : "var/log/containers/", name, NULL);
    g_autofree char *workload = workload_of_pod(text);
    bool has_log = linkat(root_fd, "content", root_fd, log, 0) == 0;

    if (pwrite(content_fd, data, size_bytes, 0) < 0 || ftruncate(content_fd, (off_t)size_bytes))
        abort();
    assert(g_str_has_prefix(text, workload) && (*workload || !*text));
    g_free(workload_of_static_pod(text, text + strlen(text) / 2));
    read_names(POD);
    read_names("/docker");
    read_names("/libpod-");
    read_names("/user@1000.service/libpod-");
    read_names(text);
    if (has_log)
        unlinkat(root_fd, log, 0);
    return 0;
}
