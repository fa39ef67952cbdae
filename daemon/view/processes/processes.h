/* The `processes` view: the processes that lived in a range, with their exact CPU time. */
#pragma once

#include "view/common/answer.h"
#include "view/common/steps.h"

/* One process; or those of one title; or, with `merge_short`, the short runs of one program. */
struct process_row {
    struct ranked ranked; /* weighs the time on CPU */
    const struct stored_process *latest;
    uint64_t count; /* of processes */
    int64_t first_started_ns;
    uint64_t runnable_ns;
    uint64_t quota_ns; /* these two are parts of that */
    uint64_t stolen_ns;
    uint64_t blocked_ns;
    uint64_t switches;
    uint64_t bytes[KIND_COUNT];
    struct curve *sparkline; /* or NULL */
};

struct processes {
    struct answer answer;
    struct ranking *rows;
    GHashTable *by_process;
    struct steps steps; /* none without a sparkline */
};

extern const struct view processes_view;

/* Makes the row if it is new, and counts the process in it once. */
struct process_row *processes_row(struct processes *processes,
                                  const struct stored_process *process);

answer_reader processes_read;
answer_json_writer processes_add_json;
answer_writer processes_write_text;
