/* Counts are since the start of the process. */
#include "collect/status.h"

#include "base/cleanup.h"
#include "base/clock.h"

static json_t *name_counters(const uint64_t *counters, size_t first, size_t end)
{
    json_t *object = json_object();

    for (size_t i = first; i < end; i++)
        json_object_set_new(object, intake_counter_names[i], json_integer((json_int_t)counters[i]));
    return object;
}

static json_t *describe_features(const struct programs *programs)
{
    static const char *const hooks[] = {
        [RESUME_HOOK_NONE] = "none",
        [RESUME_HOOK_TRACEPOINT] = "tracepoint",
        [RESUME_HOOK_KPROBE] = "kprobe",
    };
    const struct collector_bpf *bpf = programs->bpf;

    return json_pack("{sb sb sb ss}", "whole_host", bpf->rodata->whole_host, "offcpu",
                     bpf->rodata->sample_waits, "wakers", bpf->rodata->sample_wakers, "offcpu_hook",
                     hooks[programs->resume_hook]);
}

static json_t *describe_cost(const struct intake *intake, const struct budget *budget)
{
    return json_pack("{sf sf sI sI}", "cpu_percent", budget->cost_percent, "cpu_budget_percent",
                     budget->limit_percent, "collector_cpu_ns",
                     (json_int_t)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID), "ring_bytes",
                     (json_int_t)rings_size_bytes(intake->rings));
}

json_t *status_describe(const struct intake *intake, const struct budget *budget,
                        const struct clocks *clocks, bool paused)
{
    uint64_t counters[COUNTERS];
    json_t *losses;

    programs_read_counters(intake->options.programs, counters);
    losses = name_counters(counters, FIRST_LOSS, COUNTERS);
    json_object_set_new(losses, "malformed_records",
                        json_integer((json_int_t)intake->malformed_records));
    return json_pack("{sb si si si sI so so so so so}", "paused", paused, "hz", budget->hz,
                     "configured_hz", budget->full_hz, "sampled_cpus", clocks_count(clocks),
                     "threads", (json_int_t)thread_table_count(intake->samples.threads), "features",
                     describe_features(intake->options.programs), "cost",
                     describe_cost(intake, budget), "counters",
                     name_counters(counters, 0, FIRST_LOSS), "losses", losses, "stacks",
                     resolver_status(intake->samples.resolver));
}
