/* Makes sealed memfds. The receiver can map one safely: it cannot change, or shrink and raise
 * SIGBUS. */
#include "symbols/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"

int sealed_memory_new(const void *bytes, size_t size_bytes)
{
    AUTO_FD fd = memfd_create("pilotlight", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0)
        return -errno;
    if (size_bytes > 0 && write(fd, bytes, size_bytes) != (ssize_t)size_bytes)
        return -ENOMEM;
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return -errno;
    return g_steal_fd(&fd);
}
