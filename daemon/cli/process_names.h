/* Finds which processes a user means by a name, and what a mistyped one was meant to be. */
#pragma once

#include "cli/query_backend.h"

/* Sets `pid`, `comm`, `unit` or `container` in a selection that is not finished, by what the range
 * has. Returns -ENOENT, with the nearest names, if no process goes by `name`. In a fleet it is a
 * service, or else a pod, a host or a process's name. */
int process_names_select(struct query_backend *backend, struct selection *selection,
                         const char *name, struct error *error);

/* Logs the nearest names for each `comm` and `unit` that no process of the range has. */
void process_names_hint(struct query_backend *backend, const struct selection *selection);
