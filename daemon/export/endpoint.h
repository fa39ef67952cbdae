/* A server to POST to, through libcurl. It verifies TLS and follows no redirect, so credentials go
 * to one host only, and no message has its URL or headers in it. One thread at a time may use it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct endpoint_options {
    const char *url;
    const char *headers_file; /* lines of `Name: value`; may be NULL, as may the next */
    const char *ca_file;
    int64_t timeout_ns;
};

struct post {
    const char *path;  /* added to the URL's, unless that ends with it; may be NULL */
    const char *query; /* one NAME=VALUE to add to the URL's; may be NULL */
    const char *content_type;
    GBytes *body;
    bool gzip;          /* compress the body on the way */
    bool is_repetitive; /* so that it pays to compress it harder */
};

struct reply {
    long status; /* 0 if there was no whole answer */
    int64_t retry_after_ns;
    GByteArray *body;
    struct error problem; /* unless the status is 2xx */
};

struct endpoint;

int endpoint_new(const struct endpoint_options *options, struct endpoint **endpoint,
                 struct error *error);
void endpoint_free(struct endpoint *endpoint);
typedef struct endpoint Endpoint;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_free)

void endpoint_set_timeout(struct endpoint *endpoint, int64_t timeout_ns);

/* From any thread: ends the request under way within a second, and fails all later ones. */
void endpoint_cancel(struct endpoint *endpoint);

/* Returns whether the status is 2xx. An answer of more than `max_bytes` counts as none. */
bool endpoint_post(struct endpoint *endpoint, const struct post *post, size_t max_bytes,
                   struct reply *reply);

/* The first that is no white space or byte order mark; 0 if there is none. */
char reply_first_byte(const struct reply *reply);

void reply_clear(struct reply *reply);
typedef struct reply Reply;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, reply_clear)
