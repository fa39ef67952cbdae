/* The kinds of sample, and the states and reasons of waits. Code that depends on a kind reads
 * `sample_kinds`. The store keeps the numbers of these enums: append, and never reorder. */
#pragma once

#include <stdbool.h>

#define UNIT_SAMPLES "samples"
#define UNIT_COUNT "count"
#define UNIT_BYTES "bytes"
#define UNIT_MICROSECONDS "microseconds"
#define UNIT_NANOSECONDS "nanoseconds"

enum sample_kind {
    KIND_CPU,
    KIND_OFFCPU,
    KIND_ALLOC,
    KIND_FAULTS,
    KIND_WALL,
    KIND_INUSE,
    KIND_TASKS,
    KIND_COUNT,
};

struct kind_info {
    const char *name;  /* in `kind=`, in SQL and in the names of loss counters */
    const char *title; /* of its flame graph */
    const char *unit;  /* of a sample's amount: UNIT_NANOSECONDS or UNIT_BYTES */

    const char *count_type; /* pprof's sample types, for the count and for the amount */
    const char *amount_type;
    const char *period_type; /* pprof's, if it is not `amount_type` */
    const char *push_name;   /* the profile's name in Pyroscope and Parca */

    unsigned sum_of;   /* 1 << kind for each part, if it is a sum of kinds and not stored itself */
    bool is_offered;   /* users can ask for it; false until something collects it */
    bool is_periodic;  /* a timer takes its samples, and its weights are in the timer's periods */
    bool has_waits;    /* its samples have a state and a reason */
    bool has_accuracy; /* its samples say how far their total can be trusted */
    /* Its samples are readings, such as bytes in use, and do not add up over time. Its value over
     * a range is its value at the end of the range. */
    bool is_level;
};

extern const struct kind_info sample_kinds[KIND_COUNT];

/* Takes a mask of 1 << kind, and replaces each sum of kinds with its parts. */
unsigned stored_kinds(unsigned kinds);

/* These two are false for KIND_COUNT, which is the kind of an imported profile. */
static inline bool kind_is_stored(enum sample_kind kind)
{
    return kind < KIND_COUNT && !sample_kinds[kind].sum_of;
}

static inline bool kind_is_level(enum sample_kind kind)
{
    return kind < KIND_COUNT && sample_kinds[kind].is_level;
}

enum wait_state {
    STATE_NONE,
    STATE_SLEEPING,
    STATE_UNINTERRUPTIBLE,
    STATE_RUNNABLE,
    STATE_COUNT,
};

enum wait_reason {
    REASON_NONE,
    REASON_LOCK,
    REASON_DISK,
    REASON_NETWORK,
    REASON_PIPE,
    REASON_POLL,
    REASON_SLEEP,
    REASON_PAGE_FAULT,
    REASON_CHILD,
    REASON_PREEMPTED,
    REASON_QUOTA,
    REASON_OTHER,
    REASON_GIL,
    REASON_GC,
    REASON_CHANNEL,
    REASON_COUNT,
};

enum wait_purpose {
    PURPOSE_UNKNOWN, /* as in format 1 */
    PURPOSE_IDLE,    /* a wait for work: in an empty pool, an event loop or a timer */
    PURPOSE_STALLED, /* a wait in the middle of work */
    PURPOSE_COUNT,
};

/* The names that the interface uses, indexed by the enums above. */
extern const char *const wait_state_names[STATE_COUNT];
extern const char *const wait_reason_names[REASON_COUNT];
