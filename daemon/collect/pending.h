/* Flushes the store while some stacks still wait for their names, so that answers can say which
 * share of their samples is yet to come. */
#pragma once

#include "collect/ingest.h"

/* As store_writer_flush(), with a time on CLOCK_MONOTONIC. `has_blocked_stacks` is false while
 * the stacks of blocked threads are still being taken. */
int pending_flush(const struct ingest *ingest, uint64_t time_ns, bool has_blocked_stacks);
