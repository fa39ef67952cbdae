/* Sends and receives descriptors with SCM_RIGHTS. */
#include "base/fd_passing.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/error.h"

union ancillary {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

int fd_passing_send(int socket_fd, const void *data, size_t size, int fd, int flags)
{
    union ancillary ancillary = {.space = {0}};
    struct iovec part = {(void *)data, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};

    if (fd >= 0) {
        ancillary.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&ancillary.header), &fd, sizeof(fd));
        message.msg_control = &ancillary;
        message.msg_controllen = sizeof(ancillary);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, flags | MSG_NOSIGNAL)) < 0)
        return error_from_errno();
    return 0;
}

ssize_t fd_passing_receive(int socket_fd, void *data, size_t size, int *fd, int flags)
{
    union ancillary ancillary;
    struct iovec part = {data, size};
    /* CMSG_SPACE would leave room for a second descriptor, which nobody would close. */
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &ancillary,
                             .msg_controllen = CMSG_LEN(sizeof(*fd))};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, flags | MSG_CMSG_CLOEXEC));

    *fd = -1;
    if (received < 0)
        return error_from_errno();

    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(*fd)))
        memcpy(fd, CMSG_DATA(header), sizeof(*fd));
    if (message.msg_flags & MSG_TRUNC) {
        fd_close(fd);
        return -EMSGSIZE;
    }
    return received;
}
