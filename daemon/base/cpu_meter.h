/* Adds up the CPU time of a child process, and of those that it replaced. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

/* All zero is a meter without a process. */
struct cpu_meter {
    pid_t pid;
    int64_t read_ns; /* of that process, at the last reading */
    int64_t total_ns;
};

/* Returns the total. The process must not have been reaped, or its PID may be another's. */
static inline int64_t cpu_meter_read(struct cpu_meter *meter)
{
    struct timespec time;
    clockid_t clock;

    if (meter->pid && !clock_getcpuclockid(meter->pid, &clock) && !clock_gettime(clock, &time)) {
        int64_t now_ns = time.tv_sec * NS_PER_SECOND + time.tv_nsec;

        meter->total_ns += now_ns - meter->read_ns;
        meter->read_ns = now_ns;
    }
    return meter->total_ns;
}

/* Takes a last reading, and goes on with another process, or with none if `pid` is 0. */
static inline void cpu_meter_follow(struct cpu_meter *meter, pid_t pid)
{
    *meter = (struct cpu_meter){.pid = pid, .total_ns = cpu_meter_read(meter)};
}
