/* The collector: loads the BPF programs, drains them on the caller's event loop, and writes what
 * they saw to the store, bucket by bucket. Nothing else calls the store's writer.
 *
 * The daemon opens it with its scope and runs the loop. `run` opens it with `scope_only` set and no
 * scope, forks a child that waits, calls collector_add_pid(), and then lets the child exec.
 *
 * Every call belongs on the loop's thread. The loop, the writer and the symbolizer are borrowed,
 * and must outlive the collector. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/error.h"

struct collector;
struct store_writer;
struct symbolizer;

/* The parts that --disable switches off, as bits. */
enum collector_part {
    PART_OFFCPU = 1 << 0,
    PART_WAKERS = 1 << 1,
    PART_ALLOC = 1 << 2,
    PART_FAULTS = 1 << 3,
    PART_JVM = 1 << 4,
    PART_NODE = 1 << 5,
    PART_PYTHON = 1 << 6,
};

#define PART_COUNT 7
/* Indexed by the number of the bit. */
extern const char *const collector_part_names[PART_COUNT];

struct collector_options {
    unsigned hz;
    uint64_t bucket_ns;
    /* Share of the host's CPU time past which the rate is lowered. Zero never lowers it. */
    double cpu_budget_percent;
    unsigned disabled; /* enum collector_part */
    bool unwind_copy;
    /* Drain often, so that a runtime's last frames are named before its process ends. */
    bool eager;

    /* Share of a process's CPU time that allocation probes may cost. At 100 they stay attached. */
    double alloc_budget_percent;
    unsigned alloc_every; /* take every Nth allocation; 0 samples by bytes */
    /* NULL, or a list that ends in NULL: any process in scope that has one of these is probed. */
    char *const *alloc_sources;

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

/* Samples are being taken when this returns. The options are copied. */
int collector_open(const struct collector_options *options, sd_event *event,
                   struct store_writer *writer, struct symbolizer *symbolizer,
                   struct collector **out, struct error *error);

/* Stops sampling and writes the open bucket. It waits a few seconds at most for outstanding names
 * by running the loop, so call it from outside the loop, and leave the loop by a flag of your own:
 * one that sd_event_exit() has finished cannot run again. */
void collector_close(struct collector *collector);

/* Adds a process and its descendants, present and future. They are watched when this returns. */
int collector_add_pid(struct collector *collector, pid_t pid, struct error *error);

/* Calls `done`, at once if paused and else from the loop, when readers of the store can see
 * everything up to the moment of this call, or after two seconds if some names are still
 * outstanding. `result` is that of the store's commit. Requests that overlap share their work. */
typedef void collector_flushed_fn(void *context, int result);
void collector_flush(struct collector *collector, collector_flushed_fn *done, void *context);

/* Whether a stack that was taken before the monotonic `time_ns` still waits for its names. None
 * waits for ever. */
bool collector_awaits_names(const struct collector *collector, uint64_t time_ns);

struct alloc_request {
    pid_t pid;
    uint64_t duration_ns;
    const char *source;   /* as in alloc/source.h */
    const char *jvm_path; /* NULL for the libjvm.so that the process has loaded */
};

/* Arms allocation probes on a process in scope. If this returns 0, `done` is called from the loop
 * once they are attached, with an `answer` to release, or with a negative errno and `error`. */
typedef void collector_armed_fn(void *context, int result, json_t *answer,
                                const struct error *error);
int collector_arm_alloc(struct collector *collector, const struct alloc_request *request,
                        collector_armed_fn *done, void *context, struct error *error);

/* Detaches everything from the kernel, and attaches it again. The time between is stored as a gap.
 * Either does nothing if it was the last one called. */
void collector_pause(struct collector *collector);
int collector_resume(struct collector *collector, struct error *error);

/* A new object: {"paused", "hz", "features": {…}, "cost": {…}, "counters": {…}, "losses": {…}}. */
json_t *collector_status(const struct collector *collector);
