/* Finds the processes that may be earlier runs of a process's program. */
#pragma once

#include "store/read/reader.h"

/* Appends the const struct stored_process * that started before `process`, and have its executable,
 * its unit, or its name up to the first digit. They are the few hundred that ended last, with those
 * that lived longer than a moment before the rest, and the hundred that lived longest. */
int store_read_earlier_runs(struct store_reader *reader, const struct stored_process *process,
                            GPtrArray *runs, struct error *error);

/* Appends the processes that had the one `pid` of a selection, latest first, or its `process`. */
int store_read_named_processes(struct store_reader *reader, const struct selection *selection,
                               GPtrArray *processes, struct error *error);
