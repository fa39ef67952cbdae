/* Reads a series, whichever tier holds it, as rows cut to a range. A slice's data is in two places:
 * its own rows, and the long waits that span it, which are kept once in the table `waits`. */
#pragma once

#include "base/clock.h"
#include "store/series/pack.h"
#include "store/series/slices.h"

#define WAIT_OPEN_NS INT64_MAX

struct scan {
    struct sql *sql;
    struct packer *packer;
    enum series_id series;
    unsigned kinds; /* SERIES_TOTALS only: 1 << enum sample_kind */
    int64_t from_ns;
    int64_t to_ns;
    /* May be NULL. Rows of other processes are skipped, in minutes and hours without reading. */
    bool (*wants_process)(void *context, uint64_t process);
    void (*visit)(void *context, struct row *row);
    void *context;
    int64_t min_wait_ns; /* skip waits that are shorter in all, or whose length is not known */
};

/* The length of the wait that a row of a bucket is, or is a part or a sample of. */
static inline uint64_t wait_row_length_ns(const struct row *row)
{
    return row->cells[SAMPLE_WAIT_US] ? row->cells[SAMPLE_WAIT_US] * NS_PER_US
                                      : row->cells[SAMPLE_AMOUNT];
}

/* The rows of one slice, without long waits. */
void scan_slice(const struct scan *scan, const struct slice *slice);

/* The share of long waits in slices that are ordered by run and time. Unless `parent` is NULL, it
 * skips those that `parent` leaves in `waits` too. */
void scan_waits(const struct scan *scan, const GArray *slices, const struct slice *parent);

/* The rows that make up a level just before `end_ns`, in a run. Each is given as an instant at
 * that time. The scan's own range is not used. */
void scan_level(const struct scan *scan, int64_t run, int64_t end_ns);

/* A row of `waits`. */
struct long_wait {
    int64_t class;
    int64_t run;
    int64_t to_ns;
    int64_t id;
    int64_t from_ns;
    int64_t role;
    int64_t process;
    int64_t tid;
    int64_t name;
    int64_t stack;
    int64_t state;
    int64_t reason;
    int64_t labels;
    int64_t request_labels;
    int64_t object;
    int64_t purpose;
    int64_t is_older;
    int64_t since_ns;
    int64_t lock;
    int64_t holder;
    int64_t holder_name;
};

enum {
    LONG_WAIT_COLUMNS = sizeof(struct long_wait) / sizeof(int64_t)
};

#define LONG_WAIT_INSERT                                                                           \
    "REPLACE INTO waits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

/* The highest tier whose slices may leave a wait of this length in `waits`. */
enum slice_tier long_wait_class(int64_t from_ns, int64_t to_ns);

/* Reads the current row of a `SELECT * FROM waits`. */
struct long_wait long_wait_read(sqlite3_stmt *statement);

/* Visits a run's waits that overlap [from_ns, to_ns) and have `lowest_class` or more. */
void long_waits_visit(struct sql *sql, int64_t run, int64_t lowest_class, int64_t from_ns,
                      int64_t to_ns, void (*visit)(void *context, const struct long_wait *wait),
                      void *context);

/* Returns the part of a wait in [from_ns, to_ns) as a row of counters, off-CPU samples or totals.
 */
struct row long_wait_row(const struct long_wait *wait, enum series_id series, int64_t from_ns,
                         int64_t to_ns);
