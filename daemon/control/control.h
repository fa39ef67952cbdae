/* The few fixed requests that the unprivileged server may send to the collector. Each call makes a
 * socket pair and passes one end with its request, so any number of threads may call at once. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

#define CONTROL_PATIENCE_SECONDS 10

enum control_verb {
    CONTROL_FLUSH,  /* answers once the store holds what was sampled up to now */
    CONTROL_STATUS, /* the collector's part of /api/v1/status */
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_ALLOC,
    CONTROL_VERB_COUNT,
};

struct control_request {
    uint32_t verb; /* enum control_verb */
    /* CONTROL_ALLOC only. */
    int32_t pid;
    int64_t duration_ns;
    char source[240];
};

/* Sends a request over `control_fd` and waits for the answer, a JSON object, if `answer` is not
 * NULL. A refusal is the collector's errno and message; -ETIMEDOUT and -EPIPE mean no answer. */
int control_call(int control_fd, const struct control_request *request, json_t **answer,
                 struct error *error);

/* The same, but it waits for this long in place of CONTROL_PATIENCE_SECONDS. */
int control_call_within(int control_fd, int patience_seconds, const struct control_request *request,
                        json_t **answer, struct error *error);

/* The collector's side. Takes one request, and returns the descriptor for its answer. */
int control_receive(int control_fd, struct control_request *request);

/* Answer without blocking, and close `answer_fd`. `answer` may be NULL, and is released. */
void control_answer(int answer_fd, json_t *answer);
void control_refuse(int answer_fd, int code, const struct error *error);
