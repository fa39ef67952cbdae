/* The record source that reads the running kernel.
 * Order of calls: new; load the programs; connect; free. */
#pragma once

#include <systemd/sd-event.h>

#include "collect/common/record_source.h"
#include "collect/kernel/programs.h"

/* `on_wake` is called from the loop when a ring is filling, or holds something urgent. */
struct record_source *live_records_new(struct programs *programs, unsigned hz,
                                       void (*on_wake)(void *data), void *data);
int live_records_connect(struct record_source *source, sd_event *event, struct error *error);
void live_records_free(struct record_source *source);

/* As rings_rescue() and rings_spent_ns(). */
void live_records_rescue(struct record_source *source);
const uint64_t *live_records_spent_ns(struct record_source *source);

/* The memory that the rings take. */
uint64_t live_records_ring_bytes(struct record_source *source);
