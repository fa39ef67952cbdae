/* Describes what the store holds. Everything measured is a row in one of a few series: key cells
 * that say who and what, then value cells. One table describes all series, so packing, roll-up,
 * scanning and garbage collection are each written once.
 *
 * To add a column, give it a cell here, an entry with a new ID in series.c, and an SQL column in
 * the newest file of schema/. Data that was written before reads as 0. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "profile/kind.h"

/* The store keeps these numbers. Add a series before SERIES_TOTALS, whose number it does not keep.
 */
enum series_id {
    SERIES_CPU,
    SERIES_OFFCPU,
    SERIES_ALLOC,
    SERIES_FAULTS,
    SERIES_WAKEUPS,
    SERIES_DELAYS,
    SERIES_COUNTERS,
    SERIES_LATENCY,
    SERIES_TENANCY,
    SERIES_LOSSES,
    SERIES_INUSE,
    SERIES_TASKS,
    SERIES_CPU_BUSY, /* of no process */
    SERIES_HOLDS,
    SERIES_MEMORY,
    SERIES_PROBED, /* the time for which a process's allocations were probed */
    SERIES_TOTALS, /* samples that add up, without stacks and labels; buckets do not have it */
    SERIES_COUNT,
};

/* Every series begins with these. */
enum {
    CELL_PROCESS,
    CELL_TID,
    CELL_NAME,
    CELL_OWN
};

/* Totals have their kind in place of a stack, and allocations their accuracy in place of a state.
 */
enum {
    SAMPLE_STACK = CELL_OWN,
    SAMPLE_STATE,
    SAMPLE_REASON,
    SAMPLE_LABELS,         /* these two are names: see label_text.h */
    SAMPLE_REQUEST_LABELS, /* buckets only */
    SAMPLE_OBJECT,         /* a name: see wait_object.h */
    SAMPLE_PURPOSE,
    SAMPLE_COUNT,
    SAMPLE_AMOUNT,
    /* 0 in an exact row. Else the count and the amount that one draw stood for: see downsample.h */
    SAMPLE_COUNT_STEP,
    SAMPLE_AMOUNT_STEP,
    SAMPLE_WAIT_US, /* buckets only: the whole length of a wait that is sampled or cut */
    SAMPLE_CELLS
};
enum {
    TOTAL_KIND = SAMPLE_STACK,
    LEVEL_READ_NS = SAMPLE_REASON, /* the time of the reading that a level's row is part of */
};

/* A hold has the same cells: its waker is the holder, and its time is that of the hold. */
enum {
    WAKEUP_STACK = SAMPLE_STACK,
    WAKEUP_CONTEXT,
    WAKEUP_REASON,
    WAKEUP_WAKER, /* process, tid and name */
    WAKEUP_WAKER_STACK = WAKEUP_WAKER + CELL_OWN,
    WAKEUP_OBJECT,
    WAKEUP_PURPOSE,
    WAKEUP_COUNT,
    WAKEUP_NS,
};

enum {
    DELAY_CAUSE = CELL_OWN,
    DELAY_CONTENDER,
    DELAY_COUNT,
    DELAY_NS
};

enum {
    COUNTER_ON_CPU = CELL_OWN,
    COUNTER_RUNNABLE,
    COUNTER_SLEEPING,
    COUNTER_UNINTERRUPTIBLE,
    COUNTER_QUOTA,
    COUNTER_SWITCHES_PREEMPTED,
    COUNTER_SWITCHES_SLEEPING,
    COUNTER_SWITCHES_UNINTERRUPTIBLE,
    COUNTER_SWITCHES_OTHER,
    COUNTER_MIGRATIONS,
    COUNTER_LATENCY_MAX,
    COUNTER_NAMED_MS,
    COUNTER_STOLEN,
    ROW_CELLS,
};

/* Latency by bin, and tenancy and busy time by CPU. */
enum {
    SPLIT_KEY = CELL_OWN,
    SPLIT_VALUE
};

/* The cells of SERIES_MEMORY from CELL_OWN on are those of enum memory_figure. */
enum {
    PROBED_NS = CELL_OWN
};

enum {
    LOSS_LOST = CELL_OWN,
    LOSS_KEPT
};

/* Rows in arrays have only the cells of their series: see series_row_bytes(). */
struct row {
    int64_t from_ns;
    int64_t to_ns; /* equal to from_ns for an instant */
    uint64_t cells[ROW_CELLS];
};

enum cell_role {
    ROLE_PROCESS, /* these three are IDs in a dictionary */
    ROLE_NAME,
    ROLE_STACK,
    ROLE_KEY,
    ROLE_SUM,
    ROLE_MAXIMUM,
};

/* The columns of format 1 have their positions in its packs as IDs. Later ones start here. */
enum {
    FIRST_ADDED_COLUMN = 32
};

struct column {
    unsigned id;      /* names it in packs: unique in its series, and never changed or reused */
    const char *name; /* in SQL; NULL if minutes and hours do without it */
    enum cell_role role;
};

struct series {
    const char *table;
    unsigned keys;
    unsigned width;
    unsigned row_allowance; /* of a slice, relative to other series; 0 if it keeps all its rows */
    struct column columns[ROW_CELLS];
    /* SQLite cannot change a primary key without copying the table. So a series whose keys have
     * changed keeps its rows of format 1 in this table, until they expire. May be NULL. */
    const char *format_1_table;
    const struct kind_info *kind; /* whose samples it holds, or NULL */
};

extern const struct series series_table[SERIES_COUNT];

/* `kind` must be one that is stored. */
enum series_id series_of_kind(enum sample_kind kind);

/* Takes a mask of 1 << kind, and returns the mask of the series that hold those kinds. */
unsigned series_of_kinds(unsigned kinds);

/* KIND_COUNT if the series holds no samples. */
static inline enum sample_kind series_kind(enum series_id id)
{
    return series_table[id].kind ? series_table[id].kind - sample_kinds : KIND_COUNT;
}

static inline bool series_is_level(const struct series *series)
{
    return series->kind && series->kind->is_level;
}

static inline size_t series_row_bytes(const struct series *series)
{
    return offsetof(struct row, cells) + series->width * sizeof(uint64_t);
}

static inline bool series_has_steps(const struct series *series)
{
    return series->width == SAMPLE_CELLS && series->keys == SAMPLE_COUNT;
}

/* Returns an empty array for rows of the series. */
GArray *series_new_rows(const struct series *series);

static inline struct row *series_row_at(const struct series *series, const GArray *rows,
                                        size_t index)
{
    return (struct row *)(void *)(rows->data + index * series_row_bytes(series));
}

/* Statements on a series' table, for g_free(). Both have the slice as their first parameter. The
 * SELECT starts at the process that is its second. */
char *series_select_sql(const struct series *series, bool format_1);
char *series_insert_sql(const struct series *series);

/* Cuts a row down to what lies in [from_ns, to_ns). Returns false if nothing does. The parts of a
 * row add up to it exactly however it is cut, and rounding favours none of them. The values
 * of a level stay whole. */
bool row_cut(const struct series *series, struct row *row, int64_t from_ns, int64_t to_ns);

/* Clears the keys that minutes and hours do without. */
void row_coarsen(const struct series *series, struct row *row);

/* Adds values, and widens the span to hold both. */
void row_merge(const struct series *series, struct row *sum, const struct row *term);
