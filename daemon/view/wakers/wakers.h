/* The `wakers` view: who woke the selected threads, and from where. */
#pragma once

#include "view/common/answer.h"
#include "view/common/stack_text.h"

/* Threads of one name, or of one pool, share a row: its tid is then 0. So do the workers of one
 * server, and under `group=name` all processes of one title. */
struct wakeup_row {
    struct ranked ranked; /* weighs the time waited */
    struct stored_thread thread;
    struct stack_text *stack;
    enum wait_reason reason;
    enum store_waker_context context;
    struct stored_thread waker; /* `process` is NULL unless a task woke it */
    struct stack_text *waker_stack;
    uint64_t count;
    bool many_blocked; /* `thread.process` is but one of the processes that waited */
    bool many_wakers;
};

struct wakers {
    struct answer answer;
    struct ranking *rows;
    double total_ns;
};

extern const struct view wakers_view;

/* Adds a row, whose key is ignored, to the one for the same threads, stacks and reason. */
void wakers_add(struct wakers *wakers, const struct wakeup_row *added);

answer_reader wakers_read;
answer_json_writer wakers_add_json;
answer_writer wakers_write_text;
