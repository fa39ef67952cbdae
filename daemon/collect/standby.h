/* A thread that empties the kernel's rings into memory when they start to fill. The collector's
 * loop can be held up for any time, by the store's disk or by a lock of a process that it reads.
 * This thread touches neither, so no record is lost meanwhile. */
#pragma once

#include "collect/common/record_source.h"
#include "process/source.h"

struct standby;

/* Both sources are the live ones, and must outlive it. */
struct standby *standby_start(struct record_source *records, struct process_source *processes);
void standby_stop(struct standby *standby);
