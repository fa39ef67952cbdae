/* Tries each way to reach a mapped file: through /proc, then by its path under several roots. Every
 * attempt ends in a check of the inode, so it cannot open the wrong file. */
#include "process/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"

static int open_root_of(pid_t pid)
{
    int fd = procfs_open(pid, "root", O_PATH);

    return fd >= 0 ? fd : procfs_open(procfs_live_thread(pid), "root", O_PATH);
}

int image_open_root(const struct image *image)
{
    return image->ended_ns ? -ESRCH : open_root_of(image->pid);
}

static int64_t unix_ns_of(struct timespec time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* File systems reuse a freed inode's number, so a file that is newer than the mapping is another
 * file. */
static bool was_written_since(const struct stat *about, uint64_t mapped_ns)
{
    int64_t mapped_unix_ns = (int64_t)mapped_ns + clock_unix_ns() - clock_monotonic_ns();

    return mapped_ns &&
           MIN(unix_ns_of(about->st_mtim), unix_ns_of(about->st_ctim)) > mapped_unix_ns;
}

/* Takes an O_PATH descriptor, or an errno, so that a device or a FIFO is never really opened. The
 * device numbers, and the high bits of the inode's, differ between the layers of an overlay. */
static int reopen_if_same(int result, const struct mapped_file *file, bool by_path)
{
    AUTO_FD fd = result;
    struct stat about;
    char link[32];

    if (fd < 0)
        return result;
    if (fstat(fd, &about) < 0 || !S_ISREG(about.st_mode) ||
        (uint32_t)about.st_ino != (uint32_t)file->inode ||
        (by_path && was_written_since(&about, file->mapped_ns)))
        return -ESTALE;
    g_snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

    /* O_NONBLOCK, or another process's lease on the file would block us. */
    int readable = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    return readable < 0 ? error_from_errno() : readable;
}

int mapped_file_reopen(const struct mapped_file *file, int handle)
{
    int fd = fcntl(handle, F_DUPFD_CLOEXEC, 0);

    return reopen_if_same(fd < 0 ? error_from_errno() : fd, file, true);
}

static int open_under_root_of(pid_t pid, const struct mapped_file *file)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    AUTO_FD root = open_root_of(pid);

    if (root < 0)
        return -ESRCH;

    int fd = (int)syscall(SYS_openat2, root, file->path, &how, sizeof(how));

    return reopen_if_same(fd < 0 ? error_from_errno() : fd, file, true);
}

static int open_through_process(const struct image *image, const struct mapping *mapping)
{
    pid_t tid = procfs_live_thread(image->pid);
    char name[64];

    g_snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);

    int fd = reopen_if_same(procfs_open(tid, name, O_PATH), mapping->file, false);

    /* That name is gone once a mapping has been split. */
    if (fd < 0)
        fd = reopen_if_same(procfs_open(tid, "exe", O_PATH), mapping->file, false);
    return fd >= 0 ? fd : open_under_root_of(tid, mapping->file);
}

int image_open_file(const struct image *image, const struct mapping *mapping)
{
    int fd = image->ended_ns ? -ESRCH : open_through_process(image, mapping);

    if (fd < 0)
        fd = open_under_root_of(getpid(), mapping->file);
    /* A container outlives its short processes, and their parents are in it. */
    for (size_t i = 0; fd < 0 && i < IMAGE_ANCESTORS && image->ancestors[i]; i++)
        fd = open_under_root_of(image->ancestors[i], mapping->file);
    return fd;
}

static int open_root_with(pid_t pid, const struct mapped_file *file)
{
    AUTO_FD fd = open_under_root_of(pid, file);

    return fd < 0 ? fd : open_root_of(pid);
}

int image_open_root_of_file(const struct image *image, const struct mapping *mapping)
{
    int fd = image_open_root(image);

    if (fd < 0)
        fd = open_root_with(getpid(), mapping->file);
    for (size_t i = 0; fd < 0 && i < IMAGE_ANCESTORS && image->ancestors[i]; i++)
        fd = open_root_with(image->ancestors[i], mapping->file);
    return fd;
}
