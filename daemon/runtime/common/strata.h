/* Draws tasks from a list that is in the order of their making, where a few busy ones often lie
 * among thousands that are idle.
 *
 * The list is cut into equal parts. Each gets a draw, and the rest go to the parts where earlier
 * rounds met rare stacks. A task weighs its part's size over that part's draws. Those are fixed
 * before the round, so every total is unbiased whatever has been learnt. */
#pragma once

#include "runtime/common/tasks.h"

enum {
    STRATA = 32
};

/* Begin with zeros. */
struct strata {
    double rarities[STRATA]; /* running means of 1 / the share of a drawn task's stack */
};

/* Calls `visit` with at most `round->wanted` indexes below `total`, from the last part to the
 * first. */
void strata_draw(struct strata *strata, struct task_round *round, uint64_t total,
                 void (*visit)(void *context, uint64_t index, struct task_round *round),
                 void *context);
