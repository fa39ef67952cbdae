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
#include "collect/alloc/request.h"
#include "collect/common/options.h"

struct collector;
struct cpu_meter;
struct store_writer;
struct symbolizer;

/* Samples are being taken when this returns. The options are copied. */
int collector_open(const struct collector_options *options, sd_event *event,
                   struct store_writer *writer, struct symbolizer *symbolizer,
                   struct collector **out, struct error *error);

/* Stops sampling and writes the open bucket. It waits a few seconds at most for outstanding names
 * by running the loop, so call it from outside the loop, and leave the loop by a flag of your own:
 * one that sd_event_exit() has finished cannot run again. */
void collector_close(struct collector *collector);

/* Adds a process and its descendants, present and future. They are in scope when this returns. */
int collector_add_pid(struct collector *collector, pid_t pid, struct error *error);

/* Calls `done`, at once if paused and else from the loop, when readers of the store can see
 * everything up to the moment of this call, or after two seconds if some names are still
 * outstanding. `result` is that of the store's commit. Requests that overlap share their work. */
typedef void collector_flushed_fn(void *context, int result);
void collector_flush(struct collector *collector, collector_flushed_fn *done, void *context);

/* Whether a stack that was taken before the monotonic `time_ns` still waits for its names. None
 * waits for ever. */
bool collector_awaits_names(const struct collector *collector, uint64_t time_ns);

/* Reads a file that is about to run. Returns false until that is done. */
struct symbol_file;
bool collector_preload(struct collector *collector, struct symbol_file *file);

/* Arms allocation probes on a process in scope. If this returns 0, `done` is called from the loop
 * once they are attached, with an `answer` to release, or with a negative errno and `error`. */
int collector_arm_alloc(struct collector *collector, const struct alloc_request *request,
                        collector_armed_fn *done, void *context, struct error *error);

/* Whether probes that were asked for, or a pair of histograms, have yet to end. */
bool collector_is_probing(const struct collector *collector);

/* Detaches everything from the kernel, and attaches it again. The time between is stored as a gap.
 * Either does nothing if it was the last one called. */
void collector_pause(struct collector *collector);
int collector_resume(struct collector *collector, struct error *error);

/* Give this the server's process, so that its time counts as a cost. */
struct cpu_meter *collector_server_meter(struct collector *collector);

/* A new object: {"paused", "hz", "features": {…}, "cost": {…}, "counters": {…}, "losses": {…}}. */
json_t *collector_status(struct collector *collector);
