/* Where `query` and `top` get their views: from a store's file, a daemon or ClickHouse. */
#pragma once

#include "cli/options.h"
#include "profile/selection.h"
#include "view/view.h"

struct origin_flags {
    const char *db;
    const char *url;
    const char *token_file;
    const char *ca_file;
    const char *clickhouse;
    const char *clickhouse_headers;
};

extern const struct option_spec origin_options[];

struct origin;

/* With no flag it finds the host's daemon and its token. */
int origin_open(const struct origin_flags *flags, struct origin **origin, struct error *error);
void origin_close(struct origin *origin);
typedef struct origin Origin;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origin, origin_close)

/* Takes a selection that is not finished, and returns -EINVAL if that is at fault. `quality` is as
 * in struct view_result. */
int origin_fetch(struct origin *origin, const char *view, struct selection *selection,
                 GBytes **answer, char quality[VIEW_QUALITY_SIZE], struct error *error);
