/* Where `query` and `top` get their views: from a store's file, a daemon or ClickHouse. */
#pragma once

#include "config/options.h"
#include "profile/selection.h"
#include "view/view.h"

struct query_backend_flags {
    const char *db;
    const char *url;
    const char *token_file;
    const char *ca_file;
    const char *clickhouse;
    const char *clickhouse_headers;
    int64_t clickhouse_timeout_ns;
    uint64_t max_memory_bytes;
};

extern const struct option_spec query_backend_options[];

struct query_backend;

/* With no flag it finds the host's daemon and its token. */
int query_backend_open(const struct query_backend_flags *flags, struct query_backend **backend,
                       struct error *error);
void query_backend_close(struct query_backend *backend);
typedef struct query_backend QueryBackend;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QueryBackend, query_backend_close)

/* Takes a selection that is not finished, and returns -EINVAL if that is at fault. `quality` is as
 * in struct view_result. */
int query_backend_fetch(struct query_backend *backend, const char *view,
                        struct selection *selection, GBytes **answer,
                        char quality[VIEW_QUALITY_SIZE], struct error *error);

/* Whether it is ClickHouse, or a server over that. */
bool query_backend_is_fleet(struct query_backend *backend);
