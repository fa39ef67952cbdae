/* The `findings` view: what stands out in a selection, in plain sentences.
 *
 * Its evidence is the answers of other views, so a finding agrees with the view that it links to.
 * Merging adds up the evidence. The rules, in rules.c, run when the answer is finished. */
#pragma once

#include "view/blocked/blocked.h"
#include "view/contenders/contenders.h"
#include "view/findings/task_symptoms.h"
#include "view/memory/memory.h"
#include "view/objects/objects.h"
#include "view/processes/processes.h"
#include "view/stacks/stacks.h"
#include "view/wakers/wakers.h"

/* A link to the page of the dashboard that shows a finding. */
struct finding_link {
    const char *view;
    const char *parameter; /* or NULL */
    const char *value;
};

/* Findings are listed in this order. */
enum finding_class {
    FINDING_FAILURE, /* work has stopped, or will */
    FINDING_DELAY,   /* these go by the time at stake */
    FINDING_REMARK,
};

struct finding {
    const char *type;
    char *text;
    double share; /* how much it matters, from 0 to 1 */
    struct finding_link link;
    enum finding_class class;
    double stake_ns;
    char *function; /* the program's own, to look at; or NULL */
    char *object;   /* or NULL */
    /* The process of which source=live would tell more; or NULL. */
    const struct stored_process *follow;
};

struct findings {
    struct answer answer; /* has the quality of the CPU profile */
    /* The answer's range, processes and threads, of one kind and not reshaped. */
    struct selection on_cpu;
    struct selection off_cpu;
    struct selection parked;

    /* The evidence. */
    struct processes *processes;
    struct task_symptoms *tasks;
    struct blocked *blocked;
    struct contenders *contenders;
    struct wakers *wakers;
    struct objects *objects;
    struct stacks *cpu;
    struct memory_sizes *memory;
    GPtrArray *evidence; /* all of those, as struct answer */

    GArray *found; /* struct finding; set when the answer is finished */
};

extern const struct view findings_view;

/* Runs every rule on finished evidence, and adds to `found`. */
void findings_apply_rules(struct findings *findings);

answer_json_writer findings_add_json;
answer_writer findings_write_text;
