/* The `findings` view: what stands out in a selection, in plain sentences.
 *
 * Its evidence is the answers of other views, so a finding agrees with the view that it links to.
 * Merging adds up the evidence. The rules, in rules.c, run when the answer is finished. */
#pragma once

#include "view/blocked/blocked.h"
#include "view/contenders/contenders.h"
#include "view/findings/comparison.h"
#include "view/findings/finding.h"
#include "view/findings/task_symptoms.h"
#include "view/memory/memory.h"
#include "view/objects/objects.h"
#include "view/processes/processes.h"
#include "view/scheduler/scheduler.h"
#include "view/stacks/stacks.h"
#include "view/wakers/wakers.h"

struct findings {
    struct answer answer; /* has the quality of the CPU profile */
    /* The answer's range, processes and threads, of one kind and not reshaped. */
    struct selection on_cpu;
    struct selection off_cpu;
    struct selection parked;
    struct selection busiest; /* the processes that may have a thread that never rests */
    struct selection *host;   /* all processes, in the same range */

    /* The evidence. */
    struct processes *processes;
    struct task_symptoms *tasks;
    struct blocked *blocked;
    struct contenders *contenders;
    struct wakers *wakers;
    struct objects *objects;
    struct stacks *cpu;
    struct memory_sizes *memory;
    struct scheduler *threads;  /* of `busiest` */
    struct processes *everyone; /* of `host`; empty if that is what was selected */
    GPtrArray *evidence;        /* all of those, as struct answer */
    /* With the same service earlier. Whoever makes the answer may set it before finishing. */
    const struct service_comparison *comparison;

    /* Set when the answer is finished. */
    struct cpu_use cpu_use;
    struct program_table programs;
    GArray *found; /* struct finding, worst first */
};

extern const struct view findings_view;

/* All processes of the range, selected or not. */
const struct processes *findings_everyone(const struct findings *findings);

/* Runs every rule on finished evidence, and adds to `found`. */
void findings_apply_rules(struct findings *findings);

answer_json_writer findings_add_json;
answer_writer findings_write_text;
