/* Pushes sealed history to other systems, each from a thread of its own. Nothing is buffered but
 * the store itself: each target has a saved position in it. Nothing here can hold up the
 * collector. */
#pragma once

#include <jansson.h>

#include "config/options.h"

enum push_target_id {
    PUSH_PYROSCOPE,
    PUSH_PARCA,
    PUSH_OTLP,
    PUSH_CLICKHOUSE,
    PUSH_TARGETS
};

struct push_settings {
    struct {
        const char *url;
        const char *headers_file;
    } targets[PUSH_TARGETS];
    const char *ca_file;
    const char *host;
    GPtrArray *labels; /* NAME=VALUE */
    int64_t clickhouse_rows;
    int64_t interval_ns;
    int64_t timeout_ns;
};

extern const struct option_spec push_options[];

struct pusher;

/* Checks the settings, which must outlive the pusher, and reads the files that they name. */
int pusher_new(const struct push_settings *settings, struct pusher **pusher, struct error *error);

/* Starts the threads. Positions are kept in `state_directory`. */
void pusher_start(struct pusher *pusher, const char *db_path, const char *state_directory);

/* Abandons the requests under way. */
void pusher_free(struct pusher *pusher);
typedef struct pusher Pusher;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pusher, pusher_free)

/* Returns a new object with the figures of each target. Safe from any thread. */
json_t *pusher_status(void *pusher);
