/* A push target turns a batch of samples into requests. A new target is one file, and a row in
 * push.c with its flags. */
#pragma once

#include "export/batch.h"
#include "export/endpoint.h"

struct target {
    const char *name;
    int64_t max_age_ns; /* it takes nothing older; 0 for no limit */
    bool is_database;   /* so that a status 500 is about the server, never about one request */

    /* Adds `struct post` to `posts`: for the same batch, always the same ones. `known` is a set of
     * 64-bit keys for what need not be sent again. It is emptied whenever a request is dropped. */
    int (*encode)(const struct batch *batch, GHashTable *known, GArray *posts, struct error *error);

    /* May be NULL. Returns whether a successful answer says that data was refused. */
    bool (*reports_refusal)(struct reply *reply);
};

extern const struct target pyroscope_target;
extern const struct target parca_target;
extern const struct target otlp_target;
extern const struct target clickhouse_target;
