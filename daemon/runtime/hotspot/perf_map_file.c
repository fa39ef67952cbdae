/* Writes a perf map where `perf` looks for it. The JVM's user controls that directory, and may have
 * put links or mounts there. So a new file is made with that user's rights, and renamed into
 * place. */
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "process/procfs.h"
#include "runtime/hotspot/locate.h"
#include "runtime/hotspot/perf_map.h"

static int write_new_file(int directory, const char *name, const GString *map)
{
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    g_autoptr(FILE) file = fd < 0 ? NULL : fdopen(fd, "w");

    if (!file || fwrite(map->str, 1, map->len, file) != map->len || fflush(file))
        return error_from_errno();
    return 0;
}

static int replace_file(int root, const char *name, const GString *map)
{
    AUTO_FD directory = openat(root, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (directory < 0)
        return error_from_errno();

    g_autofree char *draft = g_strdup_printf(".%s.%08x", name, g_random_int());
    int result = write_new_file(directory, draft, map);

    if (result == 0 && renameat(directory, draft, directory, name) < 0)
        result = error_from_errno();
    if (result < 0)
        unlinkat(directory, draft, 0);
    return result;
}

int perf_map_install(pid_t pid, const GString *map, struct error *error)
{
    pid_t tid = procfs_live_thread(pid);
    AUTO_FD root = procfs_open(tid, "root", O_PATH);
    struct procfs_status status;
    struct procfs_status leader;

    if (root < 0 || !procfs_status(tid, &status) || !procfs_status(pid, &leader))
        return error_set(error, -ESRCH, "it has exited");

    g_autofree char *name = g_strdup_printf("perf-%d.map", leader.namespace_pid);
    gid_t own_gid = setfsgid(status.gid);
    uid_t own_uid = setfsuid(status.uid);
    int result = replace_file(root, name, map);

    setfsuid(own_uid);
    setfsgid(own_gid);
    if (result < 0)
        return error_set(error, result,
                         "cannot write its /tmp/%s as user %u: %s; /tmp must be a directory and "
                         "not a link, and an old map must be that user's",
                         name, status.uid, g_strerror(-result));
    return 0;
}

int perf_map_write(pid_t pid, const struct process_memory *memory,
                   const struct perf_map_options *options, struct error *error)
{
    struct jvm jvm;
    int result = jvm_locate(pid, memory, &jvm, error);

    if (result < 0)
        return result;

    g_autoptr(Catalog) catalog = catalog_new(&jvm);

    for (bool is_first = true;; is_first = false) {
        g_autoptr(GString) map = perf_map_build(&jvm, catalog, &options->style);

        /* If the JVM exited during the read, the map may be partial, and must not replace the last
         * whole one. */
        result = jvm_pointer(&jvm, jvm.at.call_stub_return, 0)
                     ? perf_map_install(pid, map, error)
                     : error_set(error, -ESRCH, "it has exited");
        if (result < 0 || !options->live)
            return result == -ESRCH && !is_first ? 0 : result;
        g_usleep(options->interval_ns / NS_PER_US);
    }
}
