/* Detects and closes files on NFS or FUSE. While their server is down, opening or even closing one
 * blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool remote_holds(uint64_t device);

/* As fd_close(), but a remote file is closed on another thread. */
void remote_close(int *fd);
