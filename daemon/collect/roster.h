/* Tells the store about processes: those that are profiled, whenever their labels change, and the
 * neighbours that wake them or take their CPU, of which only the name and cgroup are known. */
#pragma once

#include "bpf/records.h"
#include "collect/journal.h"
#include "process/table.h"

struct roster;

/* Takes the table's exit callback. Both arguments must outlive the roster. */
struct roster *roster_new(const struct journal *journal, struct process_table *processes);
void roster_free(struct roster *roster);

/* Each returns the identity by which the store knows the process. */
uint64_t roster_add(struct roster *roster, struct process *process);
uint64_t roster_add_neighbour(struct roster *roster, const struct neighbour *neighbour,
                              uint64_t now_ns);

/* `runtime` is a constant. `problem` is NULL, or why the runtime's frames cannot be read. */
void roster_set_runtime(struct roster *roster, struct process *process, const char *runtime,
                        const char *problem);
void roster_mark_oom_killed(struct roster *roster, struct process *process);

/* Advice for whoever looks at the process's allocations. */
void roster_set_note(struct roster *roster, struct process *process, const char *note);

/* The running process with that PID, or NULL if it is not being profiled. */
struct process *roster_find(const struct roster *roster, uint32_t pid);

/* Forgets processes that have exited, and neighbours that have not been seen for a while. */
void roster_prune(struct roster *roster, uint64_t now_ns);
