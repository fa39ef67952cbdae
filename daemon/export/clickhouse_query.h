/* Reads a profile of many hosts from the tables of schema/clickhouse/. The server adds up the
 * samples, and then gives the stacks and frames that are left. */
#pragma once

#include <stdio.h>

#include "export/endpoint.h"
#include "profile/selection.h"

/* Writes the view `profile` or `diff`, in any format, for a selection that is not finished. A batch
 * counts, whole, if it starts in the range. Returns -EINVAL if the selection is at fault. */
int clickhouse_write_view(struct endpoint *endpoint, const char *view, struct selection *selection,
                          FILE *out, struct error *error);
