/* Lets the many short runs of one program share one process in a minute or an hour.
 *
 * Under 500 execs a second, a row for each run would fill the store in hours. Runs are merged if
 * they began and ended within the slice, have the same name, executable, parent's name and cgroup,
 * and are many. The shared process has PID 0, and counts them. Buckets keep every run. */
#pragma once

#include "store/series/slices.h"
#include "store/write/dictionary.h"

struct short_runs;

struct short_runs *short_runs_new(const struct slice *slice);
void short_runs_free(struct short_runs *runs);

/* Call it for every process of the slice's children, any number of times. */
void short_runs_note(struct short_runs *runs, struct sql *sql, uint64_t process);

/* Writes the shared processes, and sets the slice's `shares_runs` and `new_processes`. */
void short_runs_share(struct short_runs *runs, struct dictionary *dictionary,
                      struct store_file *file, struct slice *slice);

/* Replaces the merged processes in a row with those that they share. */
void short_runs_rewrite(const struct short_runs *runs, const struct series *series,
                        struct row *row);
