/* Names and tests for the types of records.h. */
#include "store/series/records.h"

#include <glib.h>
#include <string.h>

#include "base/clock.h"

#define SHORT_LIFE_NS (10 * NS_PER_SECOND)

const char *const store_event_names[STORE_EVENT_KIND_COUNT] = {
    [STORE_EVENT_STOPPED] = "stopped",
    [STORE_EVENT_CRASHED] = "crashed",
    [STORE_EVENT_PAUSED] = "paused",
    [STORE_EVENT_SUSPENDED] = "suspended",
    [STORE_EVENT_CLOCK_STEP] = "clock_step",
    [STORE_EVENT_WRITE_FAILED] = "write_failed",
    [STORE_EVENT_RATE] = "rate",
    [STORE_EVENT_CPU_OFFLINE] = "cpu_offline",
    [STORE_EVENT_CPU_ONLINE] = "cpu_online",
    [STORE_EVENT_OOM_KILL] = "oom_kill",
    [STORE_EVENT_PROBE] = "probe",
    [STORE_EVENT_CORRUPTION] = "corruption",
};

bool store_process_is_short(const struct store_process *process)
{
    return process->runs || (process->exited_ns && !process->oom_killed &&
                             (uint64_t)process->exited_ns - process->started_ns < SHORT_LIFE_NS);
}

char *store_process_service(const struct store_process *process)
{
    const char *unit = process->unit;

    if (store_process_is_kernel_thread(process))
        return g_strdup("kernel");
    if (*process->workload)
        return g_strdup(process->workload);
    if (g_str_has_suffix(unit, ".service") && *unit != '.')
        return g_strndup(unit, strlen(unit) - strlen(".service"));
    if (*process->container_name)
        return g_strdup(process->container_name);
    return g_strdup(*process->name ? process->name : "unknown");
}

void store_counters_add(struct store_counters *sum, const struct store_counters *term)
{
    sum->on_cpu_ns += term->on_cpu_ns;
    sum->runnable_ns += term->runnable_ns;
    sum->sleeping_ns += term->sleeping_ns;
    sum->uninterruptible_ns += term->uninterruptible_ns;
    sum->quota_ns += term->quota_ns;
    sum->stolen_ns += term->stolen_ns;
    sum->switches_preempted += term->switches_preempted;
    sum->switches_sleeping += term->switches_sleeping;
    sum->switches_uninterruptible += term->switches_uninterruptible;
    sum->switches_other += term->switches_other;
    sum->migrations += term->migrations;
    sum->latency_max_ns = MAX(sum->latency_max_ns, term->latency_max_ns);
    for (size_t i = 0; i < STORE_LATENCY_BINS; i++)
        sum->latency[i] += term->latency[i];
}
