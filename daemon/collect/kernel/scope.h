/* Keeps the kernel's tables of processes and cgroups in step with --pid, --cgroup, --unit and
 * --skip-cgroup. The kernel knows a cgroup by its ID, which changes when the directory is made
 * again. A change here reaches existing threads only at a thread poll with THREAD_POLL_RESCOPE. */
#pragma once

#include <systemd/sd-event.h>

#include "collect/kernel/programs.h"

struct scope;

/* Call it once the programs are loaded. `on_change` is called from the loop when a directory has
 * appeared where a cgroup is awaited. */
int scope_new(struct collector_bpf *bpf, const struct collector_options *options, sd_event *event,
              void (*on_change)(void *data), void *data, struct scope **out, struct error *error);
void scope_free(struct scope *scope);

int scope_add_pid(struct scope *scope, pid_t pid, struct error *error);

/* Looks at the directories again, and returns whether any is another cgroup than it was. */
bool scope_refresh(struct scope *scope);

/* Where cgroup v2 is mounted, or NULL. */
const char *scope_cgroup_root(void);
