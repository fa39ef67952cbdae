/* The `contenders` view: who had the CPU while the selected threads queued for it, and how much of
 * the wait was their own quota. */
#pragma once

#include "view/common/answer.h"

struct contender_row {
    struct ranked ranked;                 /* weighs the delay */
    const struct stored_process *process; /* in a cgroup's row, any of its processes */
    uint64_t count;
};

struct contenders {
    struct answer answer;
    GHashTable *selected; /* a set of processes */
    struct ranking *processes;
    struct ranking *cgroups;
    struct ranking *pairs; /* by contender, and by the name of the process that it delayed */
    uint64_t runnable_ns;
    uint64_t quota_ns;
    uint64_t stolen_ns;
};

extern const struct view contenders_view;

/* Whether the contender is itself selected, rather than a neighbour. */
bool contenders_is_own(const struct contenders *contenders, const struct contender_row *row);

answer_reader contenders_read;
answer_json_writer contenders_add_json;
answer_writer contenders_write_text;
