/* Finds the long waits that were going on at one moment, and when each really began. */
#pragma once

#include "store/series/scan.h"

/* Returns struct long_wait, one for each thread that had a stack, with `since_ns` set. Repeated
 * waits stand for the last of them. A stall from before its run continues the one that the run
 * before ended in, and keeps `is_older` if the store does not have its start. */
GArray *blocked_waits_find(struct sql *sql, int64_t run, int64_t end_ns);
