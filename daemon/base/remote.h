/* Files on NFS or FUSE. While their server is away, opening or even closing one does not return. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool remote_holds(uint64_t device);

/* As fd_close(), but a remote file is closed on another thread. */
void remote_close(int *fd);
