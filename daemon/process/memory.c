/* Reads through /proc/PID/mem, whose descriptor stays with one address space, unlike the PID that
 * process_vm_readv takes. */
#include "process/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "process/mmap_gate.h"
#include "process/procfs.h"

struct process_memory {
    int fd;
    pid_t pid;
    struct mmap_gate *gate;
};

int process_memory_open(pid_t pid, struct process_memory **out)
{
    int fd = procfs_open(procfs_live_thread(pid), "mem", O_RDONLY);

    if (fd < 0)
        return fd;
    *out = g_new(struct process_memory, 1);
    **out = (struct process_memory){fd, pid, g_new0(struct mmap_gate, 1)};
    return 0;
}

void process_memory_close(struct process_memory *memory)
{
    if (!memory)
        return;
    close(memory->fd);
    mmap_gate_clear(memory->gate);
    g_free(memory->gate);
    g_free(memory);
}

bool process_memory_is_locked(const struct process_memory *memory)
{
    return memory->gate->is_stuck;
}

bool process_memory_is_free(const struct process_memory *memory)
{
    return mmap_gate_pass(memory->gate, memory->pid);
}

/* Returns how many bytes could be read, which is never 0, or a negative errno. */
static ssize_t read_some(const struct process_memory *memory, uint64_t address, void *out,
                         size_t size_bytes)
{
    if (address > INT64_MAX)
        return -EFAULT;
    if (!mmap_gate_pass(memory->gate, memory->pid))
        return -ETIMEDOUT;

    ssize_t count = pread(memory->fd, out, size_bytes, (off_t)address);

    if (count == 0)
        return -ESRCH;
    return count < 0 ? -errno : count;
}

int process_memory_read(const struct process_memory *memory, uint64_t address, void *out,
                        size_t size_bytes)
{
    ssize_t count = size_bytes ? read_some(memory, address, out, size_bytes) : 0;

    if (count < 0)
        return (int)count;
    return (size_t)count == size_bytes ? 0 : -EFAULT;
}

int process_memory_read_string(const struct process_memory *memory, uint64_t address, char *out,
                               size_t size_bytes)
{
    ssize_t count = read_some(memory, address, out, size_bytes);

    if (count < 0)
        return (int)count;
    return memchr(out, 0, (size_t)count) ? 0 : -ENAMETOOLONG;
}
