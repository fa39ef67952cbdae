/* Reads the stacks of blocked threads. That takes their process's mmap lock, and can stall for as
 * long as the process does, so it has a thread of its own. The stacks arrive through a ring, like
 * any other. */
#pragma once

#include "collect/kernel/programs.h"

struct blocked_stacks;

int blocked_stacks_new(struct collector_bpf *bpf, struct blocked_stacks **out, struct error *error);
void blocked_stacks_free(struct blocked_stacks *blocked_stacks);

/* Widens `span` to include `other`. */
void blocked_stacks_widen_span(struct time_span *span, struct time_span other);

/* Returns a ticket. Requests that arrive before the next pass begins share that pass. */
uint64_t blocked_stacks_request(struct blocked_stacks *blocked_stacks,
                                const struct thread_poll_orders *orders);

/* Whether all the stacks of that request are in the rings. Ticket 0 always is done. */
bool blocked_stacks_is_done(struct blocked_stacks *blocked_stacks, uint64_t ticket);

/* Call it after each drain: a pass that was waiting for room in its ring goes on. */
void blocked_stacks_note_drain(struct blocked_stacks *blocked_stacks);
