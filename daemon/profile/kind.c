/* The public names of kinds, states and reasons. */
#include "profile/kind.h"

const char *const sample_kind_names[KIND_COUNT] = {
    [KIND_CPU] = "cpu",       [KIND_OFFCPU] = "offcpu", [KIND_ALLOC] = "alloc",
    [KIND_FAULTS] = "faults", [KIND_WALL] = "wall",
};

const char *const wait_state_names[STATE_COUNT] = {
    [STATE_NONE] = "",
    [STATE_SLEEPING] = "sleeping",
    [STATE_UNINTERRUPTIBLE] = "uninterruptible",
    [STATE_RUNNABLE] = "runnable",
};

const char *const wait_reason_names[REASON_COUNT] = {
    [REASON_NONE] = "",       [REASON_LOCK] = "lock",
    [REASON_DISK] = "disk",   [REASON_NETWORK] = "network",
    [REASON_PIPE] = "pipe",   [REASON_POLL] = "poll",
    [REASON_SLEEP] = "sleep", [REASON_PAGE_FAULT] = "page-fault",
    [REASON_CHILD] = "child", [REASON_PREEMPTED] = "preempted",
    [REASON_QUOTA] = "quota", [REASON_OTHER] = "other",
};
