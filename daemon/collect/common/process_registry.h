/* Tells the store about processes: those that are profiled, whenever their details change, and the
 * neighbours that wake them or take their CPU, of which only the name and cgroup are known. */
#pragma once

#include "bpf/records/records.h"
#include "collect/common/timebase.h"
#include "process/table.h"
#include "store/writer.h"

struct process_registry;

/* Takes the table's exit callback. The arguments must outlive the registry. */
struct process_registry *process_registry_new(struct store_writer *writer,
                                              const struct timebase *timebase,
                                              struct process_table *processes);
void process_registry_free(struct process_registry *registry);

/* Each returns the identity by which the store knows the process. */
uint64_t process_registry_add(struct process_registry *registry, struct process *process);
uint64_t process_registry_add_neighbour(struct process_registry *registry,
                                        const struct neighbour *neighbour, uint64_t now_ns);

/* `runtime` is a constant. `problem` is NULL, or why the runtime's frames cannot be read. */
void process_registry_set_runtime(struct process_registry *registry, struct process *process,
                                  const char *runtime, const char *problem);
void process_registry_mark_oom_killed(struct process_registry *registry, struct process *process);
bool process_registry_was_oom_killed(const struct process_registry *registry,
                                     const struct process *process);

/* Advice for whoever looks at the process's allocations. */
void process_registry_set_note(struct process_registry *registry, struct process *process,
                               const char *note);

/* The running process with that PID, or NULL if it is not being profiled. */
struct process *process_registry_find(const struct process_registry *registry, uint32_t pid);

/* Visits the processes that are being profiled, and those that have just ended. */
void process_registry_visit(const struct process_registry *registry,
                            void (*visit)(struct process *process, void *data), void *data);

/* Forgets processes that have exited, and neighbours that have not been seen for a while. */
void process_registry_prune(struct process_registry *registry, uint64_t now_ns);
