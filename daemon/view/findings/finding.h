/* One thing that stands out. */
#pragma once

#include <jansson.h>

#include "view/objects/objects.h"

/* Where to see more. */
struct finding_link {
    const char *view;      /* of the dashboard */
    const char *query;     /* the view of `pilotlight query`, with any switches */
    const char *parameter; /* or NULL */
    const char *value;
    bool is_of_host; /* it needs processes that were not selected */
};

/* Findings are listed in this order, and then by what is at stake. All but remarks are trouble. */
enum finding_severity {
    FINDING_FAILURE, /* work has stopped, or soon will */
    FINDING_DELAY,
    FINDING_GROWTH,
    FINDING_REMARK,
};

struct finding {
    const char *type;
    char *text;   /* its first sentence can stand alone */
    double share; /* how much it matters, from 0 to 1 */
    struct finding_link link;
    enum finding_severity severity;
    double stake_ns;
    double stake_bytes;

    /* Any of these may be NULL. */
    const struct stored_process *process; /* one of those that it is about */
    char *function;                       /* the program's own, to look at */
    const struct frame *frame;            /* of that function, with its line */
    char *object;
    const struct object_row *waited_on;  /* whose chain may lead to another finding */
    const struct stored_process *parent; /* of a storm */
    const struct stored_process *follow; /* of which source=live would tell more */
    const struct selection *range;       /* if it is of a part of the answer's range */
    GPtrArray *effects;                  /* char *: the findings that this one explains */
    bool is_slow_disk;
    bool is_loops_wait; /* an event loop waited for a peer, with nothing else to do */
    bool is_own_queue;  /* its threads queued behind each other */
};

void finding_clear(void *data);
void finding_set_function(struct finding *finding, const struct frame *frame);

/* Adds a sentence to its text, and frees it. It may be NULL or empty. */
void finding_add_sentence(struct finding *finding, char *sentence);

/* For g_free(). */
char *finding_first_sentence(const struct finding *finding);

/* Adds `view` and `parameters`. */
void finding_link_add_json(const struct finding_link *link, json_t *json);

/* A link to the waits on one object. Its text lives as long as `keeper`. */
struct finding_link finding_link_to_object(const struct wait_object *object,
                                           struct ranking *keeper);
