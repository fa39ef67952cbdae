/* Tells why the collector's loop stood still, from where its thread's time went. */
#include "collect/stalls.h"

#include <glib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/procfs.h"

#define STALL_NS (4 * NS_PER_SECOND)

struct loop_times stalls_read_times(int64_t store_ns)
{
    /* Its fields are time on a CPU, time on a run queue, and turns. */
    g_autofree char *schedstat = procfs_read(gettid(), "schedstat");
    const char *second_field = schedstat ? strchr(schedstat, ' ') : NULL;

    return (struct loop_times){
        .now_ns = clock_monotonic_ns(),
        .cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID),
        .run_queue_ns = second_field ? g_ascii_strtoll(second_field, NULL, 10) : 0,
        .store_ns = store_ns,
    };
}

const char *stalls_find_cause(const struct loop_times *before, const struct loop_times *after)
{
    int64_t elapsed_ns = after->now_ns - before->now_ns;
    int64_t cpu_ns = after->cpu_ns - before->cpu_ns;
    int64_t run_queue_ns = after->run_queue_ns - before->run_queue_ns;

    if (elapsed_ns < STALL_NS)
        return NULL;
    if (cpu_ns + run_queue_ns > elapsed_ns / 2)
        return run_queue_ns > cpu_ns
                   ? "it was waiting for a CPU; raise its priority, CPU weight or quota"
                   : "it was working off more records than it can handle; lower --hz, or narrow "
                     "the scope";
    if (after->store_ns - before->store_ns > elapsed_ns / 2)
        return "it was waiting in a write to the store, whose disk is slow or frozen";
    return "it was stopped by a signal, frozen or throttled with its cgroup, or blocked in the "
           "kernel";
}

void stalls_check(struct loop_times *last, int64_t store_ns)
{
    struct loop_times times = stalls_read_times(store_ns);
    const char *cause = last->now_ns ? stalls_find_cause(last, &times) : NULL;

    if (cause)
        log_warning("the collector fell behind for %.0f s: %s",
                    (double)(times.now_ns - last->now_ns) / NS_PER_SECOND, cause);
    *last = times;
}
