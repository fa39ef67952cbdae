/* Messages that carry descriptors, over a SOCK_SEQPACKET socket. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Sends a message with a copy of `fd`, unless that is negative. `flags` are sendmsg()'s. */
int fd_passing_send(int socket_fd, const void *data, size_t size, int fd, int flags);

/* Returns the message's size, 0 at the end, or -EMSGSIZE if it did not fit. `*fd` is -1 if it
 * carried none. */
ssize_t fd_passing_receive(int socket_fd, void *data, size_t size, int *fd, int flags);
