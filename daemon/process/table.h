/* The processes that are being profiled. Their mappings, forks, execs and exits are followed
 * through perf's side-band events, so a process can be described after it has gone. /proc is read,
 * and files are opened, only for a process that is asked for. One thread only. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "process/process.h"
#include "process/source.h"

struct process_table;

/* Starts following. Free `source` just after the table. */
int process_table_new(struct process_source *source, struct process_table **out,
                      struct error *error);
void process_table_free(struct process_table *table);
struct process_source *process_table_source(const struct process_table *table);

/* Reads the pending events, and forgets processes that ended a while ago. Call it before each drain
 * of the rings. */
void process_table_update(struct process_table *table);

/* Stops or starts following. Start again when a CPU has come online. */
int process_table_set_following(struct process_table *table, bool following, struct error *error);

/* Returns the process that `key` named at `time_ns` (CLOCK_MONOTONIC); never NULL. It is valid
 * until the next update, or while a reference is held. `cgroup_id` is the task's v2 cgroup, or 0 if
 * that is not known. `key->pid` is not 0. */
struct process *process_table_get(struct process_table *table, const struct process_key *key,
                                  uint64_t time_ns, uint64_t cgroup_id);

/* Whether `key` named a process that had only just been forked when it called exec at `exec_ns`,
 * and that has never been asked for. */
bool process_table_is_fresh_fork(struct process_table *table, const struct process_key *key,
                                 uint64_t exec_ns);

/* Makes sure that the process's image lacks no mapping that can still be learnt. */
void process_table_read_mappings(struct process_table *table, struct process *process);

struct process_table_counts {
    size_t processes;
    size_t images;
    uint64_t event_overflows;
};

struct process_table_counts process_table_count(const struct process_table *table);

/* Sets the one function that is called when a process that was asked for exits or execs. */
typedef void process_exit_fn(struct process *process, void *data);
void process_table_on_exit(struct process_table *table, process_exit_fn *on_exit, void *data);
