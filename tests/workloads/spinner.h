/* Burns CPU in a function of the caller's naming. */
#pragma once

#include <stdlib.h>
#include <time.h>

#define KEPT_APART __attribute__((noinline, used))

static inline long spinner_cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Spins for that much of the thread's CPU time, or for ever if it is 0. */
static inline __attribute__((always_inline)) void spinner_burn(long milliseconds)
{
    long end_ms = spinner_cpu_ms() + milliseconds;

    do {
        for (int i = 0; i < 300000; i++)
            __asm__ volatile("");
    } while (milliseconds == 0 || spinner_cpu_ms() < end_ms);
}
