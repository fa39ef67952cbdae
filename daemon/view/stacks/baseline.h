/* What a diff is compared with when its selection does not say, or names a run but no range. */
#pragma once

#include <jansson.h>

#include "store/read/reader.h"

struct baseline {
    const char *type; /* previous_run, span_before or given */
    char *text;       /* a sentence */
    const struct selection *asked;
    struct selection *selection; /* with both sides spelled out; NULL if `asked` has them */
    GPtrArray *runs;             /* const struct stored_process *: earlier runs, if listed */
};

/* `reader` is NULL for remote stacks, which know no processes. */
int baseline_choose(const struct selection *selection, struct store_reader *reader, bool lists_runs,
                    struct baseline **baseline, struct error *error);
void baseline_free(struct baseline *baseline);

json_t *baseline_to_json(const struct baseline *baseline);
