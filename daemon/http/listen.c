/* Parses --listen, binds it, and turns the bound address back into a URL. */
#include "http/listen.h"

#include <errno.h>
#include <glib.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool is_loopback(const union socket_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static union socket_address bound_address(int fd)
{
    union socket_address address = {0};
    socklen_t size = sizeof address;
    (void)getsockname(fd, &address.any, &size);
    return address;
}

bool http_is_loopback(int listen_fd)
{
    union socket_address address = bound_address(listen_fd);
    return is_loopback(&address);
}

static int resolve(const char *text, Addresses **addresses, struct error *error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, NULL, NULL))
        return error_set(error, -EINVAL, "--listen: '%s' is not ADDR:PORT, such as %s", text,
                         HTTP_DEFAULT_ADDRESS);

    g_autofree char *written = g_strndup(text, (size_t)(colon - text));
    const char *host = g_strstrip(g_strdelimit(written, "[]", ' '));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    int status = getaddrinfo(*host ? host : NULL, colon + 1, &hints, addresses);
    if (status != 0)
        return error_set(error, -EINVAL, "--listen: '%s': %s", host, gai_strerror(status));
    return 0;
}

static int resolve_allowed(const char *address, bool no_auth, Addresses **found,
                           struct error *error)
{
    int result = resolve(address, found, error);
    if (result < 0)
        return result;

    union socket_address wanted = {0};
    memcpy(&wanted, (*found)->ai_addr, MIN((*found)->ai_addrlen, sizeof wanted));
    if (no_auth && !is_loopback(&wanted))
        return error_set(error, -EINVAL,
                         "--no-auth would open every profile to all who can reach %s; "
                         "drop it, or listen on loopback",
                         address);
    return 0;
}

int http_check_address(const char *address, bool no_auth, struct error *error)
{
    g_autoptr(Addresses) found = NULL;
    return resolve_allowed(address, no_auth, &found, error);
}

int http_listen(const char *address, bool no_auth, struct error *error)
{
    g_autoptr(Addresses) found = NULL;
    int result = resolve_allowed(address, no_auth, &found, error);
    if (result < 0)
        return result;

    int yes = 1;
    AUTO_FD fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        return error_set(error, -errno,
                         "cannot listen on %s: %s; choose another address or port with --listen",
                         address, g_strerror(errno));
    return g_steal_fd(&fd);
}

char *http_clean_prefix(const char *path_prefix)
{
    g_autofree char *path = g_canonicalize_filename(path_prefix ? path_prefix : "", "/");
    return g_strdup(g_str_equal(path, "/") ? "" : path);
}

char *http_base_url(int listen_fd, bool tls, const char *path_prefix)
{
    union socket_address address = bound_address(listen_fd);
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    (void)getnameinfo(&address.any, sizeof address, host, sizeof host, port, sizeof port,
                      NI_NUMERICHOST | NI_NUMERICSERV);
    if (g_str_equal(host, "0.0.0.0") || g_str_equal(host, "::"))
        g_strlcpy(host, "127.0.0.1", sizeof host);

    bool bracketed = strchr(host, ':');
    g_autofree char *prefix = http_clean_prefix(path_prefix);
    return g_strconcat(tls ? "https://" : "http://", bracketed ? "[" : "", host,
                       bracketed ? "]:" : ":", port, prefix, NULL);
}

char *http_login_link(const char *base_url, const char *token)
{
    if (!token || !*token)
        return g_strconcat(base_url, "/", NULL);
    g_autofree char *escaped = g_uri_escape_string(token, NULL, false);
    return g_strconcat(base_url, "/login?token=", escaped, NULL);
}
