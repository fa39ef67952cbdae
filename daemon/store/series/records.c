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

    if (*process->workload)
        return g_strdup(process->workload);
    if (g_str_has_suffix(unit, ".service") && *unit != '.')
        return g_strndup(unit, strlen(unit) - strlen(".service"));
    if (*process->container_name)
        return g_strdup(process->container_name);
    return g_strdup(*process->name ? process->name : "unknown");
}
