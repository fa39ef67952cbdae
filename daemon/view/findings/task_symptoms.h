/* Evidence for the findings on tasks and event loops, as a view that only findings use. */
#pragma once

#include "view/processes/processes.h"

/* What one function of one process shows. */
struct task_symptom {
    struct ranked ranked; /* weighs the time at stake */
    const struct stored_process *process;
    const struct frame *function;
    const char *noun; /* what waits, in the plural */
    /* A leak's number of tasks went from the first to the last in `span_ns`. */
    double first;
    double last;
    double span_ns;
    bool is_lasting; /* too long, or at a wait without a timer, to be a ramp that levels off */
    /* A lock had waiters within these times, and its holder waited for work for `idle_ns`. */
    int64_t from_ns;
    int64_t to_ns;
    double idle_ns;
    /* What requests waited for most, such as "an answer". */
    const char *awaited;
    bool is_for_peer;
    double lead_ns; /* of that over all else */
    /* Of the times that a loop was held up. */
    unsigned count;
    double longest_ns;
    double blocked_ns;
};

struct task_symptoms {
    struct answer answer;              /* its selection is of parked tasks */
    const struct processes *processes; /* set it before reading; it is read first */
    struct ranking *leaks;             /* these five have struct task_symptom */
    struct ranking *locks;
    struct ranking *requests; /* parked in the middle of their handlers */
    struct ranking *holds;    /* by one call that blocks */
    struct ranking *spells;   /* without a rest, in which the loop may have turned */
    bool has_unread_loops;
};

extern const struct view task_symptoms_view;

struct task_symptom *task_symptoms_row(struct ranking *rows, const struct stored_process *process,
                                       const struct frame *function);

/* The innermost of the first `count` frames that is the program's own; or else the last of them,
 * or NULL. */
const struct frame *task_symptoms_function(const GPtrArray *frames, guint count);

/* In held_requests.c, task_leaks.c and loop_holds.c. */
int task_symptoms_read_requests(struct task_symptoms *symptoms, struct store_reader *reader,
                                struct error *error);
int task_symptoms_read_leaks(struct task_symptoms *symptoms, struct store_reader *reader,
                             struct error *error);
int task_symptoms_read_holds(struct task_symptoms *symptoms, struct store_reader *reader,
                             struct error *error);
