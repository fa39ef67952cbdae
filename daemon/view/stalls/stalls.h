/* The `stalls` view: the longest single waits. Waits for work are left out, unless the selection
 * says `hide_idle=0`. */
#pragma once

#include "view/common/timed_waits.h"

struct stalls {
    struct answer answer;
    GArray *waits;          /* struct timed_wait, longest first */
    uint64_t found;         /* of which those are the longest */
    uint64_t idle;          /* waits for work that were left out */
    uint64_t found_earlier; /* these two: of those, the ones that began before the range */
    uint64_t idle_earlier;
    int64_t sampled_below_ns; /* shorter waits may be missing; 0 if none was sampled */
};

extern const struct view stalls_view;

/* Orders the waits, and drops those past the limit. */
void stalls_keep_longest(struct stalls *stalls);

answer_reader stalls_read;
answer_json_writer stalls_add_json;
answer_writer stalls_write_text;
