/* The process source that asks the running kernel. */
#pragma once

#include "process/source.h"

/* Events are also read from `loop`, whenever a buffer is half full. */
struct process_source *live_processes_new(sd_event *loop);
void live_processes_free(struct process_source *source);

/* As process_events_rescue(). */
void live_processes_rescue(struct process_source *source);
