/* What `compare` found, and its writers. */
#pragma once

#include "format/output_file.h"
#include "profile/gate.h"
#include "view/common/quality.h"

struct comparison_side {
    struct quality quality; /* of all its runs */
    int64_t from_ns;        /* both 0 unless its runs are stores */
    int64_t to_ns;
};

struct comparison {
    const struct selection *selection;
    struct comparison_side sides[2]; /* by whether it is the baseline */
    struct gate_settings gate;
    bool has_gate;
    struct profile *diff; /* filtered with KEEP_ROWS */
    struct changes changes;
    GArray *judgements; /* as gate_judge() gives them */
};

static inline const struct judgement *comparison_judgement(const struct comparison *comparison,
                                                           guint index)
{
    return &g_array_index(comparison->judgements, struct judgement, index);
}

/* How many of the functions and the total regressed. */
unsigned comparison_regressions(const struct comparison *comparison);

/* The verdict, as one sentence. For g_free(). */
char *comparison_verdict(const struct comparison *comparison);

/* Their context is a struct comparison. */
output_writer comparison_write_text;
output_writer comparison_write_markdown;
output_writer comparison_write_json;
