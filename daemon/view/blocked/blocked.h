/* The `blocked` view: the threads that were in a long wait at the end of the range. */
#pragma once

#include "view/common/answer.h"
#include "view/common/stack_text.h"

struct blocked_row {
    struct ranked ranked; /* stalls come first, and then the longest */
    struct stored_thread thread;
    int64_t since_ns;
    enum wait_state state;
    enum wait_reason reason;
    struct stack_text *stack;
    double wait_ns;
    bool is_at_least; /* it began before the history does */
    enum wait_purpose purpose;
    const struct wait_object *object; /* these two may be NULL */
    const struct frame *function;
    uint64_t lock; /* these three as in struct stored_sample */
    struct stored_thread holder;
    bool is_held_by_process;
};

/* Who was blocked on one host at one time. */
struct blocked_moment {
    const void *source; /* as in struct quality_span */
    int64_t time_ns;
    struct stack_shares stacks;
    struct ranking *rows;
};

struct blocked {
    struct answer answer;
    GArray *moments;      /* struct blocked_moment: only the latest of each source */
    struct ranking *rows; /* of them all; set when the answer is finished */
};

extern const struct view blocked_view;

/* Returns a new, empty moment, which lasts until the next call. */
struct blocked_moment *blocked_add_moment(struct blocked *blocked, const void *source,
                                          int64_t time_ns);

/* Takes the place of any row for the same thread. The key of `added` is ignored. */
void blocked_set_row(struct ranking *rows, const struct blocked_row *added);

answer_reader blocked_read;
answer_json_writer blocked_add_json;
answer_writer blocked_write_text;
