/* The process source that asks the running kernel. */
#pragma once

#include "process/kept_programs.h"
#include "process/source.h"

/* Events are also read from `loop`, whenever a buffer is half full. `host_root` is where
 * containers' names are looked for, or NULL for nowhere. */
struct process_source *live_processes_new(sd_event *loop, const char *host_root);
void live_processes_free(struct process_source *source);

/* Where it looks first for a mapped file. */
struct kept_programs *live_processes_kept(struct process_source *source);

/* As process_events_rescue(). */
void live_processes_rescue(struct process_source *source);
