/* What the process table and the unwinder learn from the kernel about processes: perf's events,
 * /proc, cgroups and mapped files. live_processes.c asks the running kernel. A test can answer from
 * a recording instead. */
#pragma once

#include "base/clock.h"
#include "process/cgroup_names.h"
#include "process/container_state.h"
#include "process/events.h"
#include "process/image.h"

struct process_source {
    const struct clock *clock; /* of the events' times */
    /* Set by the process table. */
    process_event_fn *on_event;
    void *data;

    /* As process_events_follow() and process_events_read(). */
    int (*follow)(struct process_source *source, bool following, struct error *error);
    uint64_t (*read_events)(struct process_source *source);

    /* As cgroup_name_cache_get(). */
    const struct cgroup_names *(*cgroup_names)(struct process_source *source, uint64_t cgroup_id);

    /* Optional. As container_cache_get(). */
    const struct container_names *(*container_names)(struct process_source *source,
                                                     const char *cgroup, const char *id,
                                                     bool *may_grow);

    /* As image_open_file() and image_open_root_of_file(). */
    int (*open_file)(struct process_source *source, const struct image *image,
                     const struct mapping *mapping);
    int (*open_root)(const struct image *image, const struct mapping *mapping);

    /* Optional. As mmap_gate_pass(): if it says no, `code_mappings` would block. */
    bool (*may_read_mappings)(struct process_source *source, pid_t pid);

    /* From /proc. Each fails, or returns NULL, once the process has gone. Texts are for g_free().
     */
    bool (*exists)(pid_t pid);
    bool (*stat)(pid_t pid, struct procfs_stat *out);
    char *(*read_exe)(pid_t pid);
    char *(*read_cgroups)(pid_t pid);
    char *(*read_title)(pid_t pid); /* optional: its first argument; it takes the mmap lock */
    int (*code_mappings)(pid_t pid, procfs_mapping_fn *visit, void *data);
};
