/* The views whose answer is a profile: `profile`, in any format, and the tables `functions` and
 * `diff`. */
#pragma once

#include "view/common/answer.h"

struct stacks {
    struct answer answer;
    /* Finishing joins the baseline into it and, for a table, filters it. */
    struct profile *profile;
    /* NULL unless the selection has a baseline. Finishing leaves only its quality. */
    struct stacks *base;
    struct profile_cost cost;
    struct baseline *baseline; /* of a `diff` that was read; else NULL */
};

extern const struct view profile_view;
extern const struct view functions_view;
extern const struct view diff_view;

answer_reader stacks_read;
answer_stacks_writer stacks_write;
answer_json_writer functions_add_json;
answer_writer functions_write_text;
answer_json_writer diff_add_json;
