/* A short list of O_PATH descriptors, which keep a deleted file's content without reading it. */
#include "process/kept_programs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/remote.h"
#include "process/files.h"

/* A process that lives longer is sampled in time, or hardly at all. */
#define MAX_KEPT_NS (10 * NS_PER_SECOND)
enum {
    MAX_KEPT = 256
};

struct kept_program {
    int fd;
    pid_t pid;
    uint64_t device;
    uint64_t inode;
    int64_t since_ns;
    bool is_marked;
};

struct kept_programs {
    GMutex lock;
    size_t count;
    struct kept_program all[MAX_KEPT];
};

struct kept_programs *kept_programs_new(void)
{
    struct kept_programs *kept = g_new0(struct kept_programs, 1);

    g_mutex_init(&kept->lock);
    return kept;
}

void kept_programs_free(struct kept_programs *kept)
{
    kept_programs_mark(kept, true);
    kept_programs_sweep(kept);
    g_mutex_clear(&kept->lock);
    g_free(kept);
}

void kept_programs_add(struct kept_programs *kept, pid_t pid, uint64_t device, uint64_t inode)
{
    int fd = remote_holds(device) ? -1 : procfs_open(pid, "exe", O_PATH);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&kept->lock);

    if (fd >= 0 && kept->count < MAX_KEPT)
        kept->all[kept->count++] =
            (struct kept_program){fd, pid, device, inode, clock_monotonic_ns()};
    else if (fd >= 0)
        close(fd);
}

int kept_programs_open(struct kept_programs *kept, const struct image *image,
                       const struct mapping *mapping)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&kept->lock);
    int fd = -ENOENT;

    /* A mapping on an overlay may have the device of another layer. */
    for (size_t i = 0; fd < 0 && i < kept->count; i++) {
        const struct kept_program *program = &kept->all[i];

        if ((uint32_t)program->inode == (uint32_t)mapping->file->inode &&
            (program->pid == image->pid || program->device == mapping->file->device))
            fd = mapped_file_reopen(mapping->file, program->fd);
    }
    return fd;
}

/* A zombie has a PID, but no program. */
static bool is_running(pid_t pid)
{
    char link[32];
    char first;

    g_snprintf(link, sizeof(link), "/proc/%d/exe", pid);
    return readlink(link, &first, 1) > 0;
}

void kept_programs_mark(struct kept_programs *kept, bool all)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&kept->lock);

    for (size_t i = 0; i < kept->count; i++) {
        struct kept_program *program = &kept->all[i];

        program->is_marked = all || clock_monotonic_ns() > program->since_ns + MAX_KEPT_NS ||
                             !is_running(program->pid);
    }
}

void kept_programs_sweep(struct kept_programs *kept)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&kept->lock);

    for (size_t i = kept->count; i-- > 0;) {
        if (!kept->all[i].is_marked)
            continue;
        close(kept->all[i].fd);
        kept->all[i] = kept->all[--kept->count];
    }
}
