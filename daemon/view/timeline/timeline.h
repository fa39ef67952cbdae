/* The `timeline` and `heatmap` views: weight over time. A heat map is a timeline of 20 ms steps
 * that is not split, written as a column for each second. */
#pragma once

#include "base/clock.h"
#include "view/common/answer.h"
#include "view/common/steps.h"

#define HEATMAP_CELL_NS (20 * NS_PER_MS)
enum {
    HEATMAP_ROWS = NS_PER_SECOND / HEATMAP_CELL_NS,
    TIMELINE_MAX_SERIES = 100
};

/* A part of the total, by what the timeline is split by. Its name is its key's text. */
struct series_row {
    struct ranked ranked;
    const struct stored_process *process; /* if split by process, and it is of one alone */
    struct curve *series;                 /* NULL past the limit, where it is part of `other` */
    bool is_partial; /* some of its weight is in `other`, because a merged part had no curve */
};

/* A process started, exited or was killed. */
struct timeline_mark {
    int64_t time_ns;
    const char *type;
    const struct stored_process *process;
};

struct timeline {
    struct answer answer;
    struct steps steps;
    struct curve *total;
    struct ranking *rows; /* of struct series_row */
    struct series_row other;
    GHashTable *processes; /* the set of those that lived in the range */

    /* Set when the answer is finished. */
    GPtrArray *shown;      /* struct series_row, with `other` last if any row is in it */
    struct curve *covered; /* for how long collection ran in each step */
    GArray *marks;         /* struct timeline_mark: kills, then the others, each by time */
};

extern const struct view timeline_view;
extern const struct view heatmap_view;

/* `process` is NULL unless all of the weight is that one's. */
void series_row_add(struct series_row *row, double weight, const struct stored_process *process);

answer_reader timeline_read;
answer_json_writer timeline_add_json;
answer_writer timeline_write_text;

answer_reader heatmap_read;
answer_json_writer heatmap_add_json;
answer_writer heatmap_write_text;
