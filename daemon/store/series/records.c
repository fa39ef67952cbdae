/* Names for the enums of records.h. */
#include "store/series/records.h"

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
