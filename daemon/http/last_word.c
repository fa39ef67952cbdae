/* Asks TCP whether anything was sent, and writes a fixed refusal. */
#include "http/last_word.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#define REFUSAL                                                                                    \
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"                                             \
    "Connection: close\r\nContent-Type: application/json\r\nContent-Length: 50\r\n\r\n"            \
    "{\"error\":\"the URL and the headers are too large\"}\n"

uint64_t last_word_mark(int socket)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof(info);

    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes;
}

void last_word_send(int socket, uint64_t mark)
{
    if (last_word_mark(socket) == mark)
        send(socket, REFUSAL, strlen(REFUSAL), MSG_NOSIGNAL | MSG_DONTWAIT);
}
