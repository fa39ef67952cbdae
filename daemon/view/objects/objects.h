/* The `objects` view: what the selected threads waited on, who held the locks among those, and what
 * the other side was doing. Objects on which work stalled come before those of idle waits. */
#pragma once

#include "view/common/answer.h"
#include "view/common/stack_text.h"

enum {
    OBJECT_CHAIN_STEPS = 4,
    OBJECT_HOLDERS = 5,
};

/* The largest part of the time of those whom the step before waited for. */
struct chain_step {
    const struct stored_process *process; /* the busiest of them */
    const struct wait_object *object;     /* or NULL */
    enum wait_reason reason;              /* REASON_NONE if they were running */
    const struct frame *function;         /* or NULL */
    double share;
};

/* A function that waited on an object, or a thread and function that held it. */
struct object_user {
    struct ranked ranked; /* its first number is the object's `id` */
    struct stored_thread thread;
    const struct frame *function; /* or NULL */
    struct stack_text *stack;     /* of a holder that let go; else NULL */
};

struct object_row {
    struct ranked ranked;
    uint64_t id; /* the same in every answer */
    const struct wait_object *object;
    const struct stored_process *process; /* one that waited */
    enum wait_reason reason;
    double wait_ns;
    double idle_ns; /* of that */
    double count;
    struct chain_step chain[OBJECT_CHAIN_STEPS];
    size_t chain_length;

    /* Set when the answer is finished. */
    const struct frame *function; /* that waited most; or NULL */
    const struct object_user *holders[OBJECT_HOLDERS];
    size_t holder_count;
    double held_ns; /* by all its holders */
};

/* Where the work of the processes of one name, which is its key's text, stalled. */
struct stall_row {
    struct ranked ranked;
    const struct stored_process *process; /* one of them */
    const struct wait_object *object;     /* these two may be NULL */
    const struct frame *function;
    enum wait_reason reason;
    double count;
    double samples;
};

struct objects {
    struct answer answer;
    struct ranking *rows;    /* struct object_row */
    struct ranking *waiters; /* these two: struct object_user */
    struct ranking *holders;
    double stalled_ns;       /* of all blocked waits, with an object or not */
    struct ranking *stalls;  /* struct stall_row: the same by object, reason and line */
    struct ranking *servers; /* struct ranked: the names of processes that wait for the network */
};

extern const struct view objects_view;

/* Objects whose names are private to a program are kept apart by the process's name. */
uint64_t object_id(const struct wait_object *object, const struct stored_process *process);

struct object_row *objects_row(struct objects *objects, const struct wait_object *object,
                               const struct stored_process *process);

static inline double object_stalled_ns(const struct object_row *row)
{
    return row->wait_ns - row->idle_ns;
}

/* Sets the weights that give the order of the rows, and returns them in it. */
const GPtrArray *objects_rank(struct objects *objects);

/* Fills the chains of the rows that matter most. */
int objects_follow_chains(struct objects *objects, struct store_reader *reader,
                          struct error *error);

/* "postgres: 92% waiting on /data/wal in XLogFlush", for g_free(). */
char *chain_step_text(const struct chain_step *step);

answer_reader objects_read;
answer_json_writer objects_add_json;
answer_writer objects_write_text;
