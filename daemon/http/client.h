/* Asks a daemon for a view, for `query` and `top`. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "base/error.h"

struct http_client;

/* `token` and `ca_file` may be NULL. */
struct http_client *http_client_new(const char *base_url, const char *token, const char *ca_file);
void http_client_free(struct http_client *client);
typedef struct http_client HttpClient;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpClient, http_client_free)

/* Writes the body of /api/v1/VIEW?QUERY to `out`. A refusal writes nothing, and gives the server's
 * own message; it is -EINVAL if the request was at fault. */
int http_client_get(struct http_client *client, const char *view, const char *query, FILE *out,
                    struct error *error);

/* A header of the last answer, or "". */
const char *http_client_header(struct http_client *client, const char *name);
