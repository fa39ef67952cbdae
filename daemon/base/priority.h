/* The scheduling priority of the calling thread, which threads and children made later inherit. */
#pragma once

#include <sys/resource.h>

/* It weighs as much as 28 usual threads, so among 50 on its CPU it gets a third. */
#define PRIORITY_RAISED_NICE (-15)

/* On a saturated host a usual thread gets too little CPU to name stacks before their processes end.
 * A nice value that the user chose stays. Without CAP_SYS_NICE this does nothing. */
static inline void priority_raise(void)
{
    if (getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, PRIORITY_RAISED_NICE);
}

/* For work that should not take the CPU from the programs that are profiled. */
static inline void priority_restore(void)
{
    if (getpriority(PRIO_PROCESS, 0) == PRIORITY_RAISED_NICE)
        setpriority(PRIO_PROCESS, 0, 0);
}
