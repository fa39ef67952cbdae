/* The table of kinds, and the public names of states and reasons. */
#include "profile/kind.h"

/* clang-format off */
const struct kind_info sample_kinds[KIND_COUNT] = {
    [KIND_CPU] = {"cpu", "CPU flame graph", UNIT_NANOSECONDS, "samples", "cpu",
        .push_name = "process_cpu", .is_offered = true, .is_periodic = true},
    [KIND_OFFCPU] = {"offcpu", "Off-CPU flame graph", UNIT_NANOSECONDS, "waits", "off_cpu",
        .push_name = "off_cpu", .is_offered = true, .has_waits = true},
    [KIND_WALL] = {"wall", "Wall-clock flame graph", UNIT_NANOSECONDS, "samples", "wall",
        .sum_of = 1U << KIND_CPU | 1U << KIND_OFFCPU, .is_offered = true, .has_waits = true},
    /* With a period type other than Go's, Pyroscope and Parca would not list it as memory. */
    [KIND_ALLOC] = {"alloc", "Allocation flame graph", UNIT_BYTES, "alloc_objects", "alloc_space",
        .period_type = "space", .push_name = "memory", .is_offered = true, .has_accuracy = true},
    [KIND_FAULTS] = {"faults", "Page fault flame graph", UNIT_BYTES, "faults", "fault_space",
        .push_name = "page_faults", .is_offered = true},
    [KIND_INUSE] = {"inuse", "Live memory flame graph", UNIT_BYTES, "inuse_objects", "inuse_space",
        .period_type = "space", .push_name = "memory", .is_offered = true, .has_accuracy = true,
        .is_level = true},
    /* Its count is of the tasks that were sampled, and its amount is scaled up to all of them. */
    [KIND_TASKS] = {"tasks", "Parked tasks flame graph", UNIT_NANOSECONDS, "samples", "parked",
        .push_name = "tasks", .is_offered = true, .has_waits = true},
};
/* clang-format on */

unsigned stored_kinds(unsigned kinds)
{
    unsigned stored = 0;

    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        if (kinds & 1U << kind)
            stored |= sample_kinds[kind].sum_of ?: 1U << kind;
    return stored;
}

const char *const wait_state_names[STATE_COUNT] = {
    [STATE_NONE] = "",
    [STATE_SLEEPING] = "sleeping",
    [STATE_UNINTERRUPTIBLE] = "uninterruptible",
    [STATE_RUNNABLE] = "runnable",
};

const char *const wait_reason_names[REASON_COUNT] = {
    [REASON_NONE] = "",           [REASON_LOCK] = "lock",
    [REASON_DISK] = "disk",       [REASON_NETWORK] = "network",
    [REASON_PIPE] = "pipe",       [REASON_POLL] = "poll",
    [REASON_SLEEP] = "sleep",     [REASON_PAGE_FAULT] = "page-fault",
    [REASON_CHILD] = "child",     [REASON_PREEMPTED] = "preempted",
    [REASON_QUOTA] = "quota",     [REASON_OTHER] = "other",
    [REASON_GIL] = "gil",         [REASON_GC] = "gc",
    [REASON_CHANNEL] = "channel",
};
