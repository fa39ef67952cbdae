/* The HTTP server: the dashboard, the API and the scrape routes, over one store that it only reads.
 * It runs on threads of its own from http_server_start() to http_server_stop(), so start it after
 * dropping privileges and blocking signals. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "http/settings.h"
#include "http/token.h"

struct fleet_source;
struct http_server;

/* The server copies every string. */
struct http_options {
    int listen_fd; /* from http_listen(); the server closes it */
    const char *db_path;
    const struct fleet_source *fleet; /* borrowed; in place of that store, or NULL */
    const struct http_settings *settings;
    const struct tokens *tokens; /* unused under `no_auth` */
    const char *tls_cert;        /* PEM text, or NULL for plain HTTP */
    const char *tls_key;
    int control_fd; /* to the collector, borrowed; -1 if there is none */
    /* May be NULL. Returns a new object, from any thread, with an object of figures for each push
     * target: {"parca": {"lag_seconds": 3}}. It becomes `push` in the status, and metrics. */
    json_t *(*push_status)(void *context);
    void *push_context;
};

int http_server_start(const struct http_options *options, struct http_server **server,
                      struct error *error);

/* Ends the requests under way, and frees the server. NULL is allowed. */
void http_server_stop(struct http_server *server);
