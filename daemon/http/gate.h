/* Admission control. It limits what all clients together can cost: concurrent queries, waits,
 * memory in unsent answers, and flushes asked of the collector. Any thread may call. Refusals are
 * -EBUSY. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "control/control.h"

enum {
    GATE_QUERIES = 3,
    GATE_QUEUE = 64,
    GATE_WAITS = 128
};
#define GATE_ANSWER_BYTES ((size_t)128 << 20)
/* Of all answers that are being written or sent. It leaves small ones room beside the largest. */
#define GATE_ALL_ANSWERS_BYTES ((size_t)160 << 20)

struct gate;

struct gate *gate_new(void);
void gate_free(struct gate *gate);

/* Ends every wait, and refuses all from now on. */
void gate_close(struct gate *gate);

/* Waits for `duration_ns`. Returns -ECANCELED if the client on `socket` hangs up first. */
int gate_wait(struct gate *gate, int socket, int64_t duration_ns, struct error *error);

/* Queues for a turn to query, for up to `patience_ns`. After success call gate_leave(). */
int gate_enter(struct gate *gate, int64_t patience_ns, struct error *error);
void gate_leave(struct gate *gate);

/* Counts the bytes of answers from when they are made until they are sent; negative frees. */
void gate_hold(struct gate *gate, int64_t bytes);

/* As gate_hold(), for an answer that is being written. Returns false, and holds nothing more, if
 * that would pass GATE_ALL_ANSWERS_BYTES. */
bool gate_try_hold(struct gate *gate, size_t bytes);

/* Sends the collector a request that has only a verb. Once one has gone unanswered, which is
 * logged, later ones wait less long until it answers again. */
int gate_ask(struct gate *gate, int control_fd, enum control_verb verb, json_t **answer,
             struct error *error);

/* Has the collector make its samples readable, unless a flush began after this call did. */
int gate_flush(struct gate *gate, int control_fd, struct error *error);
