/* The views of a store: a selection goes in, and the bytes of an answer come out. The HTTP routes,
 * `query`, `run` and `record` all come through here. schema/openapi.json has each answer's shape.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/profile.h"
#include "profile/selection.h"
#include "store/fleet/fleet.h"
#include "view/common/answer.h"

#define VIEW_QUALITY_HEADER "Pilotlight-Quality"
enum {
    VIEW_QUALITY_SIZE = 512
};

/* The usual memory budget of a query. Three at once, with their answers, fit in 512 MB. */
#define VIEW_MEMORY_BYTES ((size_t)128 << 20)

struct view_source {
    const char *db_path;
    int64_t timeout_ns;               /* 0 for none */
    size_t memory_bytes;              /* the budget of one query; 0 for none */
    const struct fleet_source *fleet; /* in place of the store, or NULL */
};

/* What goes with the bytes. */
struct view_result {
    const char *content_type;
    const char *extension;           /* with its dot */
    char quality[VIEW_QUALITY_SIZE]; /* the figures of the answer's Quality, as JSON */
};

/* Opens the store or the fleet. `selection` may be NULL for a reader of their info alone. */
int view_open(const struct view_source *source, const struct selection *selection,
              struct store_reader **reader, struct error *error);

/* Returns NULL if there is none. */
const struct view *view_find(const char *name);

/* Returns NULL past the last. */
const struct view *view_at(size_t index);

/* Whether a fleet, or else a store, can answer it. */
bool view_suits(const struct view *view, bool is_fleet);

/* Whether `name` is a view, such as "profile" or "scheduler". */
bool view_exists(const char *name);

/* Lists the views with commas, for g_free(). */
char *view_list(void);

/* The format that the file's extension asks of the view, which may lack it; NULL for its usual. */
const char *view_format_for_path(const char *name, const char *path);

/* Refuses, with -EINVAL, what no store could answer: call it before a wait for `seconds`. */
int view_check(const char *name, const struct selection *selection, struct error *error);

/* Takes a finished selection; `result` may be NULL. Returns -EINVAL or -EFBIG if the selection is
 * at fault, and -ETIMEDOUT past the source's timeout. */
int view_write(const char *name, const struct view_source *source,
               const struct selection *selection, FILE *out, struct view_result *result,
               struct error *error);

/* For a store that is no longer written, "the last five minutes" would be empty. This gives an
 * unfinished selection that names no range the whole of the store. */
int view_default_to_whole_store(const struct view_source *source, struct selection *selection,
                                struct error *error);
