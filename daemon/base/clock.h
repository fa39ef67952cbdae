/* Time in nanoseconds. Code that tests must drive takes the time, or a struct clock, as an
 * argument. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_SECOND)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The clock of bpf_ktime_get_ns(). */
static inline int64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t clock_unix_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

/* Takes the place of the system's clocks in a test. */
struct clock {
    int64_t (*read_ns)(const struct clock *clock, clockid_t id);
};

/* A NULL `clock` is the system's. */
static inline int64_t clock_get_ns(const struct clock *clock, clockid_t id)
{
    return clock ? clock->read_ns(clock, id) : clock_read_ns(id);
}
