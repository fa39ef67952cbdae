/* Detects NFS and FUSE through sysfs. statfs() would ask the file system itself, and could hang. */
#include "base/remote.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"

/* Of the file systems without a block device, NFS and FUSE are listed here under their number. */
bool remote_holds(uint64_t device)
{
    char path[48];

    if (major(device) != 0)
        return false;
    g_snprintf(path, sizeof(path), "/sys/class/bdi/0:%u", minor(device));
    return access(path, F_OK) == 0;
}

static gpointer close_and_end(gpointer fd)
{
    close(GPOINTER_TO_INT(fd));
    return NULL;
}

void remote_close(int *fd)
{
    struct statx about;
    GThread *thread = NULL;

    if (*fd >= 0 && statx(*fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &about) == 0 &&
        remote_holds(makedev(about.stx_dev_major, about.stx_dev_minor)))
        thread = g_thread_try_new("closer", close_and_end, GINT_TO_POINTER(*fd), NULL);
    if (thread) {
        g_thread_unref(thread);
        *fd = -1;
    }
    fd_close(fd);
}
