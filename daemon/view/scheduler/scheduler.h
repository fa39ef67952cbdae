/* The `scheduler` view: where each thread's time went, why it left the CPU, and how long it queued
 * to get back. */
#pragma once

#include "view/common/threads.h"
#include "view/scheduler/latency.h"

struct scheduler {
    struct answer answer;
    struct threads threads;
    struct latency latency; /* of all threads; set when the answer is finished */
};

extern const struct view scheduler_view;

answer_reader scheduler_read;
answer_json_writer scheduler_add_json;
answer_writer scheduler_write_text;
answer_writer scheduler_draw;
