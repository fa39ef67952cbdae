/* Forks, execs, exits and new code mappings, from perf's side-band records on every online CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-event.h>

#include "base/error.h"
#include "process/procfs.h"

enum process_event_type {
    PROCESS_FORKED, /* a new process, not a thread */
    PROCESS_EXECED,
    PROCESS_RENAMED,
    PROCESS_MAPPED,
    PROCESS_THREAD_EXITED,
    PROCESS_EVENTS_LOST,
};

struct process_event {
    enum process_event_type type;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint32_t pid;
    uint32_t tid;
    uint32_t parent_pid;           /* PROCESS_FORKED */
    struct procfs_mapping mapping; /* PROCESS_MAPPED */
    char text[];                   /* the new name, or the mapping's path */
};

struct process_events;

/* `handle` gets events in the order of their times. It is also called from `loop`, when a buffer is
 * half full. */
typedef void process_event_fn(const struct process_event *event, void *data);
struct process_events *process_events_new(sd_event *loop, process_event_fn *handle, void *data);
void process_events_free(struct process_events *events);

/* Opens the online CPUs afresh, or closes all. */
int process_events_follow(struct process_events *events, bool following, struct error *error);

/* Handles every event up to now, and returns that time. */
uint64_t process_events_read(struct process_events *events);

/* Moves the events of each buffer that is filling to memory, for the next read. This alone may be
 * called from another thread. */
void process_events_rescue(struct process_events *events);
