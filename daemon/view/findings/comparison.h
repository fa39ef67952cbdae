/* The selected processes against the same service earlier, with the baseline that `diff` chooses.
 */
#pragma once

#include "profile/changes.h"
#include "view/findings/programs.h"
#include "view/stacks/baseline.h"
#include "view/stacks/stacks.h"

struct service_comparison {
    struct baseline *baseline;
    struct selection base_counters;
    struct selection base_waits;
    struct stacks *diff;
    struct processes *processes; /* these two are of the baseline */
    struct objects *objects;

    struct changes changes;
    struct program_table earlier;
};

/* Returns a finished comparison, or NULL in `*comparison` if the service did not run earlier. */
int comparison_read(const struct selection *selection, const struct answer_source *source,
                    struct service_comparison **comparison, struct error *error);
void comparison_free(struct service_comparison *comparison);

/* The time that the diff's side of the selection stands for. */
double comparison_span_ns(const struct service_comparison *comparison,
                          const struct program_table *now);

/* The mean number of threads that were on a CPU in a changed function: now, and earlier. */
struct change_rates {
    double now;
    double earlier;
};

struct change_rates comparison_rates(const struct service_comparison *comparison,
                                     const struct program_table *now, struct measure cost);

/* The same wait of the same program earlier, or NULL. */
const struct program_wait *comparison_find_wait(const struct service_comparison *comparison,
                                                const struct program *program,
                                                const struct program_wait *wait);
