/* One program in one process, and its names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "bpf/records/stack_record.h"

struct image;

/* Read-only outside process/. Strings are valid UTF-8, and not NULL unless it says so. */
struct process {
    struct process_key key;
    uint32_t parent_pid;
    uint64_t started_ns; /* CLOCK_MONOTONIC, of the exec or else the fork */
    uint64_t exited_ns;  /* CLOCK_MONOTONIC, of the last thread's exit or the next exec; or 0 */
    uint32_t revision;   /* rises whenever `exited_ns` or a name changes */
    char *name;          /* the main thread's */
    char *parent_name;   /* at the fork, or empty */
    char *exe;           /* as the process sees it; empty for a kernel thread */
    char *cgroup;        /* the v2 path, from "/" */
    char *unit;          /* the innermost systemd service or scope */
    char *container;     /* 64 hexadecimal digits */
    char *pod;           /* these four are NULL until one is known */
    char *pod_namespace;
    char *container_name;
    char *workload;
    bool awaits_names; /* of its container */

    uint64_t cgroup_id;
    uint64_t seen_ns;
    struct image *image; /* NULL once the table has forgotten the process */
};

struct process *process_ref(struct process *process);
void process_unref(struct process *process);
