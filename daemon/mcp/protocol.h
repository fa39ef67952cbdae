/* A server of the Model Context Protocol that has tools alone. It speaks the revisions that begin
 * with `initialize`, and the one in which each request names its own. */
#pragma once

#include <stdio.h>

#include "mcp/tools.h"

/* Answers one line of `in` after another, until its end. Returns a negative errno if `out` fails.
 */
int mcp_serve(FILE *in, FILE *out, json_t *tools, const struct mcp_source *source);
