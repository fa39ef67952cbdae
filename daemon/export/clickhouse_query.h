/* Reads a profile of many hosts from the tables of schema/clickhouse/. The server adds up the
 * samples, and then gives the stacks and frames that are left. A batch counts, whole, if it starts
 * in the range. Both functions take a `struct endpoint`, and fit `struct remote_stacks`. */
#pragma once

#include "export/endpoint.h"
#include "profile/profile.h"
#include "profile/selection.h"

/* Adds up the lengths of the selected hosts' batches. */
int clickhouse_read_covered(void *endpoint, const struct selection *selection, int64_t *covered_ns,
                            struct error *error);

/* A profile that keeps times gets one for each of the selection's slices. Returns -EINVAL if the
 * selection is at fault. */
int clickhouse_read_profile(void *endpoint, const struct selection *selection,
                            struct profile *profile, struct error *error);
