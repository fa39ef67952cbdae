/* Describes the collector as JSON for `status`. Counts are since the start of the process. */
#include "collect/status.h"

#include "base/clock.h"
#include "collect/kernel/live_records.h"

static json_t *name_counters(const uint64_t *counters, size_t first, size_t end)
{
    json_t *object = json_object();

    for (size_t i = first; i < end; i++)
        json_object_set_new(object, ingest_counter_names[i], json_integer((json_int_t)counters[i]));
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

/* Returns the number that follows `label` in a file of /proc, or 0. */
static uint64_t read_figure(const char *path, const char *label)
{
    g_autofree char *text = NULL;
    const char *line = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;

    return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) : 0;
}

static uint64_t bpf_memory_bytes(const struct ingest *ingest)
{
    uint64_t bytes = live_records_ring_bytes(ingest->options.records);
    struct bpf_map *map;

    bpf_object__for_each_map(map, ingest->options.bpf->obj)
    {
        g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", bpf_map__fd(map));

        if (bpf_map__type(map) != BPF_MAP_TYPE_RINGBUF)
            bytes += read_figure(path, "memlock:");
    }
    return bytes;
}

static json_t *describe_cost(const struct ingest *ingest, const struct cost *cost,
                             const struct cost_times *times)
{
    uint64_t bpf_bytes = bpf_memory_bytes(ingest);
    uint64_t heap_bytes = read_figure("/proc/self/status", "RssAnon:") * 1024;
    json_t *object = cost_describe(cost, times);

    json_object_set_new(object, "memory_bytes",
                        json_integer((json_int_t)heap_bytes + (json_int_t)bpf_bytes));
    json_object_set_new(object, "bpf_bytes", json_integer((json_int_t)bpf_bytes));
    return object;
}

static json_t *describe_store(struct store_writer *writer)
{
    struct store_status store;
    g_autofree char *problem = NULL;
    json_t *warnings = json_array();

    store_writer_status(writer, &store);
    problem = g_utf8_make_valid(store.problem, -1);
    for (size_t i = 0; i < STORE_WARNING_COUNT; i++)
        if (*store.warnings[i])
            json_array_append_new(warnings, json_string(store.warnings[i]));
    return json_pack("{sI sI sI sI sI sI sI ss so}", "size_bytes", (json_int_t)store.size_bytes,
                     "limit_bytes", (json_int_t)store.limit_bytes, "write_errors",
                     (json_int_t)store.write_errors, "dropped_records",
                     (json_int_t)store.dropped_records, "late_records",
                     (json_int_t)store.late_records, "corrupt_stores",
                     (json_int_t)store.corrupt_stores, "thinned_stacks",
                     (json_int_t)store.thinned_stacks, "problem", problem, "warnings", warnings);
}

json_t *status_describe(const struct ingest *ingest, const struct cost *cost,
                        struct cost_times times, const struct clocks *clocks, bool paused)
{
    const struct programs *programs = cost->programs;
    const struct budget *budget = &cost->budget;
    uint64_t counters[COUNTERS];
    json_t *counts;
    json_t *losses;
    json_t *sessions = allocs_describe(ingest->samples.allocs);
    json_t *memory = memory_watcher_describe(ingest->samples.memory, sessions);

    programs_read_counters(programs, counters);
    times.stacks_ns = counters[COUNTER_STACK_NS];
    counts = name_counters(counters, 0, FIRST_LOSS);
    json_object_set_new(counts, "hook_ns", json_integer((json_int_t)programs->bpf->bss->hook_ns));
    losses = name_counters(counters, FIRST_LOSS, COUNTERS);
    json_object_set_new(losses, "malformed_records",
                        json_integer((json_int_t)ingest->malformed_records));
    return json_pack(
        "{sb si si si sI so so so so so so so so so}", "paused", paused, "hz", budget->hz,
        "configured_hz", budget->full_hz, "sampled_cpus", clocks_count(clocks), "threads",
        (json_int_t)thread_table_count(ingest->samples.threads), "features",
        describe_features(programs), "cost", describe_cost(ingest, cost, &times), "counters",
        counts, "losses", losses, "stacks", resolver_status(ingest->samples.resolver), "alloc",
        sessions, "memory", memory, "tasks", inspector_describe(ingest->samples.inspector), "store",
        describe_store(ingest->options.writer));
}
