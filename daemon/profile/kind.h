/* What a sample measures and, for a wait, its state and reason. The store keeps these numbers:
 * append, and never reorder. */
#pragma once

enum sample_kind {
    KIND_CPU,    /* amount in nanoseconds */
    KIND_OFFCPU, /* amount in nanoseconds */
    KIND_ALLOC,  /* amount in bytes */
    KIND_FAULTS, /* amount in bytes */
    KIND_WALL,   /* CPU and off-CPU together: asked for, never stored */
    KIND_COUNT,
};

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
    REASON_COUNT,
};

/* The names that the interface uses, indexed by the enums above. */
extern const char *const sample_kind_names[KIND_COUNT];
extern const char *const wait_state_names[STATE_COUNT];
extern const char *const wait_reason_names[REASON_COUNT];
