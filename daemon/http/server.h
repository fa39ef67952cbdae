/* The HTTP server: the dashboard, the API and the scrape routes, over one store that it only reads.
 * It runs on threads of its own from http_server_start() to http_server_stop(), so start it after
 * dropping privileges and blocking signals. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "http/token.h"

struct control_client;
struct http_server;

/* The server copies every string. */
struct http_options {
    int listen_fd; /* bound and listening, see http_listen(); the server closes it */
    const char *db_path;
    const struct tokens *tokens; /* unused under `no_auth` */
    bool no_auth;
    const char *tls_cert; /* PEM text, or NULL for plain HTTP */
    const char *tls_key;
    const char *path_prefix; /* such as "/pilotlight", or NULL */
    const char *const
        *allow_hosts; /* names besides our own that Host may carry; NULL-ended, or NULL */
    struct control_client *control; /* borrowed; NULL when there is no collector */
};

int http_server_start(const struct http_options *options, struct http_server **server,
                      struct error *error);

/* Ends the requests under way, and frees the server. NULL is allowed. */
void http_server_stop(struct http_server *server);
