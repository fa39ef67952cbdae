/* Runs the sweep for stacks of blocked threads, on a thread of its own: reading a stack takes its
 * process's mmap lock, which can stall for as long as that process does. The stacks go to the rings
 * like any other. */
#pragma once

#include "collect/programs.h"

struct sweeper;

int sweeper_new(struct collector_bpf *bpf, struct sweeper **out, struct error *error);
void sweeper_free(struct sweeper *sweeper);

/* Widens `span` to include `other`. */
void sweeper_widen_span(struct time_span *span, struct time_span other);

/* Returns a ticket. Requests that wait for the same sweep are merged. */
uint64_t sweeper_request(struct sweeper *sweeper, const struct census_orders *orders);

/* Whether all the stacks of that request are in the rings. Ticket 0 always is done. */
bool sweeper_is_done(struct sweeper *sweeper, uint64_t ticket);

/* Lets a sweep go on that is waiting for room in its ring. */
void sweeper_note_drain(struct sweeper *sweeper);
