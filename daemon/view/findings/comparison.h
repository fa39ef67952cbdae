/* The selected processes against the same service earlier, with the two ranges that `diff` chooses.
 * After a deploy, the later one leaves out the old run and the new one's warm-up. */
#pragma once

#include "profile/changes.h"
#include "view/findings/programs.h"
#include "view/stacks/baseline.h"
#include "view/stacks/stacks.h"

struct compared_side {
    struct selection counters;
    struct selection waits;
    struct processes *processes;
    struct objects *objects;
    struct program_table programs;
};

struct service_comparison {
    struct baseline *baseline;
    struct compared_side earlier;
    struct compared_side now;
    struct stacks *diff;
    struct changes changes;
};

/* Returns a finished comparison, or NULL in `*comparison` if the service did not run on both sides.
 */
int comparison_read(const struct selection *selection, const struct answer_source *source,
                    struct service_comparison **comparison, struct error *error);
void comparison_free(struct service_comparison *comparison);

/* The mean number of threads that were on a CPU in a changed function: now, and earlier. */
struct change_rates {
    double now;
    double earlier;
};

struct change_rates comparison_rates(const struct service_comparison *comparison,
                                     struct measure cost);

/* The same wait of the same program earlier, or NULL. `comparison` may be NULL. */
const struct program_wait *comparison_find_wait(const struct service_comparison *comparison,
                                                const struct program *program,
                                                const struct program_wait *wait);
