/* Slices of time, and the choice of those that answer a range.
 *
 * Slices form a forest: an hour's children are minutes, and a minute's are buckets. A parent holds
 * the same totals as its children, so an answer uses one or the other. Slices of one run never
 * overlap; those of different runs do when the clock has stepped back. */
#pragma once

#include "store/file/sql.h"
#include "store/series/series.h"

enum slice_tier {
    SLICE_BUCKET,
    SLICE_MINUTE,
    SLICE_HOUR,
    SLICE_TIERS
};

enum {
    SLICE_ROOT = 0,
    SLICE_HIDDEN = -1, /* half made or half removed */
};

/* The columns of `slices`, in order. */
struct slice {
    int64_t id;
    int64_t tier;
    int64_t run;
    int64_t parent;
    int64_t from_ns;
    int64_t to_ns;
    int64_t detail_ns;
    int64_t waits_from_ns;
    int64_t waits_to_ns;
    int64_t clock_ns;
    int64_t period_ns;
    int64_t sealed;
    int64_t folded; /* format 1 merged its rare stacks, or a child's, into their callers */
    int64_t resampled;
    int64_t stack_rows;    /* of a minute or an hour; -1 in format 1 */
    int64_t shares_runs;   /* it or a child merged short processes: see short_runs.h */
    int64_t new_processes; /* of a minute or an hour: those that began in it, after merging */
};

/* The usual length of a slice; 0 for buckets, whose length is the user's choice. */
extern const int64_t slice_tier_ns[SLICE_TIERS];

/* Returns the slices that a `SELECT * FROM slices` gives. */
GArray *slices_load(struct sql *sql, const char *select, const int64_t *values, size_t count);

/* Loads the first of them. Returns false if there is none. */
bool slice_load(struct sql *sql, struct slice *slice, const char *select, const int64_t *values,
                size_t count);

/* How many slices in a row, from `first` on, have the same run and tier. */
size_t slices_alike(const GArray *slices, size_t first);

void slice_save(struct sql *sql, const struct slice *slice);

/* Adds rows to a minute or an hour. */
void slice_insert_rows(struct sql *sql, int64_t slice, enum series_id id, const GArray *rows,
                       size_t first, size_t count);

/* Adds packs to a bucket. */
void slice_insert_packs(struct sql *sql, int64_t slice, enum series_id id, const GPtrArray *packs);

/* About a second of reading. */
#define PLAN_USUAL_ROWS 3000000
/* For an answer that keeps every row. The coarser tier then has a small error too. */
#define PLAN_WHOLE_HOST_ROWS 750000

struct plan_request {
    int64_t from_ns;
    int64_t to_ns;
    int64_t step_ns; /* prefer slices no longer than this; 0 for any */
    /* Prefer the children of slices that have dropped stacks, if those have no more than this many
     * rows in all. It is 0 for a caller that reads no stacks. */
    int64_t max_stack_rows;
    /* The starts of short processes that the caller must tell apart from others, or NULL. */
    const GArray *short_starts;
};

/* Returns the fewest slices that cover the range in the detail asked for, by run and time. */
GArray *slices_plan(struct sql *sql, const struct plan_request *request);
