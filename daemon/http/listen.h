/* The listening socket, and the address at which clients find it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define HTTP_DEFAULT_ADDRESS "127.0.0.1:7420"

/* Listens on "ADDR:PORT", "[IPV6]:PORT" or ":PORT" (every address); port 0 takes a free one.
 * Returns the socket or a negative errno. Under `no_auth` it refuses any address but loopback. */
int http_listen(const char *address, bool no_auth, struct error *error);

/* Returns "http://127.0.0.1:7420/prefix", without a final slash, for g_free(). */
char *http_base_url(int listen_fd, bool tls, const char *path_prefix);

/* Returns the link that logs a browser in, for g_free(). Without a token it is the front page. */
char *http_login_link(const char *base_url, const char *token);

bool http_is_loopback(int listen_fd);

/* Spells any form of --path-prefix as "" or "/a/b", for g_free(). */
char *http_clean_prefix(const char *path_prefix);

/* Refuses what http_listen() would refuse of its arguments, and binds nothing. */
int http_check_address(const char *address, bool no_auth, struct error *error);
