/* A push target turns a batch of samples into requests. A new target is one file, and a row in
 * push.c with its flags. */
#pragma once

#include "export/batch.h"
#include "export/endpoint.h"

/* What an answer means for the request. */
enum push_outcome {
    PUSH_TAKEN,
    PUSH_REFUSED, /* it is dropped and counted */
    PUSH_FAILED,  /* it is sent again */
    PUSH_DOUBTED, /* likewise, but only a few times: the fault may be its own */
    PUSH_BARRED,  /* it is dropped, and later ones wait until the target's probe gets through */
};

struct target {
    const char *name;
    int64_t max_age_ns; /* it takes nothing older; 0 for no limit */
    bool is_database;   /* so that a status 500 is about the server, never about one request */
    bool reads_itself;  /* so its batches come without `samples` */

    /* Adds `struct post` to `posts`: for the same batch, always the same ones. `known` is a set of
     * 64-bit keys for what need not be sent again. It is emptied whenever a request is dropped. */
    int (*encode)(const struct batch *batch, GHashTable *known, GArray *posts, struct error *error);

    /* May be NULL. Corrects what the status alone would mean, and may reword the problem. */
    enum push_outcome (*judge)(struct reply *reply, enum push_outcome usual);
    /* A request without data, for a target that judges some as barred. Its body is NULL. */
    struct post probe;
    const char *advice; /* ends the message about an answer that is a web page; may be NULL */
};

extern const struct target pyroscope_target;
extern const struct target parca_target;
extern const struct target otlp_target;
extern const struct target clickhouse_target;
