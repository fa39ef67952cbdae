/* The collector's settings: what to profile, how often, and which parts are switched off. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "runtime/runtimes.h"

/* The parts that --disable switches off, as bits. */
enum collector_part {
    PART_OFFCPU = 1 << 0,
    PART_WAKERS = 1 << 1,
    PART_ALLOC = 1 << 2,
    PART_FAULTS = 1 << 3,
    PART_TASKS = 1 << 4,
    PART_LABELS = 1 << 5,
    PART_OBJECTS = 1 << 6,
    PART_CONTAINERS = 1 << 7,
};

/* Above those lies a bit for each enum walk_runtime. */
#define PART_RUNTIMES_SHIFT 8

#define COLLECTOR_PART_NAMES                                                                       \
    "offcpu, wakers, alloc, faults, tasks, labels, objects, containers, " RUNTIME_NAMES

/* The bit of a part or a runtime, by its name in any case; or 0. */
unsigned collector_part_bit(const char *name);

/* From a container that shares the host's PIDs too. */
#define HOST_ROOT "/proc/1/root"

struct collector_options {
    unsigned hz;
    uint64_t bucket_ns;
    /* Share of the host's CPU time past which the rate is lowered. Zero never lowers it. */
    double cpu_budget_percent;
    unsigned disabled; /* enum collector_part */
    bool unwind_copy;
    bool allow_unsafe_kernel; /* see collect/kernel/hazards.h */
    /* Drain often, so that a runtime's last frames are named before its process ends. */
    bool eager;
    const char *host_root; /* where containers' names are; NULL for HOST_ROOT */

    /* Share of a process's CPU time that allocation probes may cost. At 100 they stay attached. */
    double alloc_budget_percent;
    unsigned alloc_every; /* take every Nth allocation; 0 samples by bytes */
    /* NULL, or a list that ends in NULL: any process in scope that has one of these is probed. */
    char *const *alloc_sources;
    const char *preload_path; /* a copy of the preload library that only the scope loads; or NULL */

    /* With no process, cgroup or unit the whole host is profiled, unless `scope_only` is set. */
    bool scope_only;
    const pid_t *pids;
    size_t pid_count;
    /* NULL, or lists that end in NULL. A cgroup is a v2 directory, and need not exist yet. */
    char *const *cgroups;
    char *const *units;
    char *const *skip_cgroups;
};

/* Adds the parts of a list such as "offcpu,wakers" to `*disabled`. */
int collector_parse_disabled(const char *list, unsigned *disabled, struct error *error);
