/* The earlier runs of a process's service.
 *
 * A service is a systemd unit's main process, or else an executable's name with the code that it
 * runs. The store has no command lines, so a script is known by the frames that were sampled. */
#pragma once

#include "store/read/reader.h"

/* Appends up to `limit` const struct stored_process *, from the one that `process` replaced. */
int service_earlier_runs(struct store_reader *reader, const struct stored_process *process,
                         guint limit, GPtrArray *runs, struct error *error);

/* The part of a process's life that the store has. It may be empty. */
struct store_span service_life(struct store_reader *reader, const struct stored_process *process);
