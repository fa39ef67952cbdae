/* One request and its reply, as the routes see them, and what all requests share. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <microhttpd.h>

#include "http/access.h"
#include "http/gate.h"
#include "http/server.h"
#include "view/view.h"

struct site {
    struct view_source source;
    struct access_policy policy;
    struct gate *gate;
    char *prefix; /* "" or "/a/b" */
    bool tls;
    int control_fd; /* -1 under `serve` */
    json_t *(*push_status)(void *context);
    void *push_context;
};

struct exchange {
    const struct site *site;
    struct MHD_Connection *connection;
    int socket;
    const char *method;
    const char *path;   /* without the prefix */
    GArray *parameters; /* struct query_parameter */
    enum access_level level;

    unsigned status;
    GString *body;
    GPtrArray *headers; /* of the reply: names and values, alternating */
};

/* These give NULL for what the request lacks. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_parameter(const struct exchange *exchange, const char *name);

/* Calls `set` for each parameter of the query, until one fails. A value may be NULL. */
typedef int parameter_setter(void *target, const char *name, const char *value,
                             struct error *error);
int exchange_read_parameters(const struct exchange *exchange, parameter_setter *set, void *target,
                             struct error *error);

void reply_header(struct exchange *exchange, const char *name, const char *value);
void reply_text(struct exchange *exchange, unsigned status, const char *content_type,
                const char *text);
void reply_json(struct exchange *exchange, unsigned status, const json_t *json);
void reply_refusal(struct exchange *exchange, unsigned status, const char *message);

/* A refusal with the status that fits the negative errno `code`. */
void reply_failure(struct exchange *exchange, int code, const struct error *error);
