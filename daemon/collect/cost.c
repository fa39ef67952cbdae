/* BPF times each stream's stacks. The collector's time is known only by the type of record, and is
 * split among the streams as BPF's is: a stack that is deep, or must be copied, is dear to both. */
#include "collect/cost.h"

#include <bpf/bpf.h>
#include <glib.h>

#include "base/log.h"
#include "process/procfs.h"

#define MAX_LISTED_STREAMS 20

static const char *const kind_names[STREAM_KINDS] = {
    [STREAM_CPU] = "cpu",
    [STREAM_BLOCKED] = "blocked",
    [STREAM_RUNNABLE] = "runnable",
    [STREAM_FAULTS] = "faults",
};

/* What the map held at the end of a window. */
struct stream_table {
    uint32_t count;
    struct stream_key keys[MAX_STREAMS];
    struct stream values[MAX_STREAMS];
};

/* The sums over either the CPU streams or the others. */
struct stream_sums {
    double kept;
    double stack_ns;
    double collector_ns;
};

static uint64_t total_ns(const struct cost_times *times)
{
    return times->collector_ns + times->readers_ns + times->server_ns + times->stacks_ns;
}

static int map_of(const struct cost *cost)
{
    return bpf_map__fd(cost->programs->bpf->maps.streams);
}

/* Empties the map. A few counts that BPF adds meanwhile are missed, and go to the fixed cost. */
static struct stream_table *take_streams(const struct cost *cost)
{
    struct stream_table *table = g_new(struct stream_table, 1);
    uint64_t position;

    table->count = MAX_STREAMS;
    if (bpf_map_lookup_and_delete_batch(map_of(cost), NULL, &position, table->keys, table->values,
                                        &table->count, NULL) < 0 &&
        errno != ENOENT)
        table->count = 0;
    for (uint32_t kind = 0; kind < STREAM_KINDS; kind++)
        bpf_map_update_elem(map_of(cost), &(struct stream_key){0, kind}, &(struct stream){0}, 0);
    return table;
}

void cost_clear(struct cost *cost)
{
    g_clear_pointer(&cost->shed, json_decref);
}

void cost_begin(struct cost *cost, const struct cost_times *times, uint64_t now_ns)
{
    g_free(take_streams(cost));
    cost_clear(cost);
    cost->began_ns = now_ns;
    cost->before = *times;
}

static void sum_streams(const struct cost *cost, const struct cost_times *times,
                        const struct stream_table *table, struct stream_sums sums[2])
{
    static const enum record_type types[] = {RECORD_CPU, RECORD_WAIT, RECORD_WAKER, RECORD_FAULT};
    double cpu_ns = (double)(times->collector_ns - cost->before.collector_ns);
    double records_ns = 0;

    for (size_t type = 0; type < RECORD_TYPES; type++)
        records_ns += (double)(times->records_ns[type] - cost->before.records_ns[type]);

    /* Records are timed by the wall clock, which also runs while the collector waits for a CPU. */
    double scale = records_ns > cpu_ns ? cpu_ns / records_ns : 1;

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        sums[types[i] == RECORD_CPU].collector_ns +=
            scale * (double)(times->records_ns[types[i]] - cost->before.records_ns[types[i]]);
    for (uint32_t i = 0; i < table->count; i++) {
        struct stream_sums *sum = &sums[table->keys[i].kind == STREAM_CPU];

        sum->kept += (double)table->values[i].kept;
        sum->stack_ns += (double)table->values[i].stack_ns;
    }
}

/* A stream of which nothing was kept is taken to be like the others. */
static double sample_ns(const struct stream *stream, const struct stream_sums *sum)
{
    double stack_ns = stream->kept && stream->stack_ns
                          ? (double)stream->stack_ns / (double)stream->kept
                          : sum->stack_ns / MAX(sum->kept, 1);

    return stack_ns * (1 + sum->collector_ns / MAX(sum->stack_ns, 1));
}

static json_t *describe_stream(const struct budget_stream *stream)
{
    struct procfs_stat stat;
    g_autofree char *name =
        g_utf8_make_valid(procfs_stat((pid_t)stream->key.pid, &stat) ? stat.name : "", -1);

    return json_pack("{sI ss ss sf}", "pid", (json_int_t)stream->key.pid, "name", name, "samples",
                     kind_names[stream->key.kind % STREAM_KINDS], "kept", stream->kept_share);
}

/* The budget has sorted the streams so that the dearest of each kind come last. */
static void set_thresholds(struct cost *cost, const struct budget_stream *streams, size_t count)
{
    cost_clear(cost);
    cost->shed = json_array();
    for (int is_cpu = 1; is_cpu >= 0; is_cpu--) {
        for (const struct budget_stream *stream = streams + count; stream-- > streams;) {
            if (!stream->threshold || (stream->key.kind == STREAM_CPU) != is_cpu)
                continue;
            bpf_map_update_elem(map_of(cost), &stream->key, &(struct stream){stream->threshold}, 0);
            if (json_array_size(cost->shed) < MAX_LISTED_STREAMS)
                json_array_append_new(cost->shed, describe_stream(stream));
        }
    }
}

static void log_change(const struct cost *cost)
{
    const json_t *first = json_array_get(cost->shed, 0);

    if (first)
        log_info("sampling less of the costliest processes, such as PID %" JSON_INTEGER_FORMAT
                 ": the cost was %.2f%% of the host, and --cpu-budget is %g",
                 json_integer_value(json_object_get(first, "pid")), cost->percent,
                 cost->budget.limit_percent);
    else
        log_info("sampling all processes alike again");
}

void cost_review(struct cost *cost, const struct cost_times *times, uint64_t now_ns, unsigned cpus)
{
    g_autofree struct stream_table *table = take_streams(cost);
    g_autofree struct budget_stream *streams = g_new(struct budget_stream, table->count + 1);
    double percent_per_ns = 100.0 / (double)((now_ns - cost->began_ns) * MAX(cpus, 1));
    double spent_ns = (double)(total_ns(times) - total_ns(&cost->before));
    double fixed_ns = spent_ns - (double)(times->first_read_ns - cost->before.first_read_ns);
    bool was_shedding = cost->budget.is_shedding;
    struct stream_sums sums[2] = {0};

    sum_streams(cost, times, table, sums);
    for (uint32_t i = 0; i < table->count; i++) {
        const struct stream *stream = &table->values[i];
        double each_ns = sample_ns(stream, &sums[table->keys[i].kind == STREAM_CPU]);

        streams[i] = (struct budget_stream){table->keys[i], stream->offered, stream->offered_weight,
                                            each_ns * percent_per_ns};
        fixed_ns -= each_ns * (double)stream->kept;
        cost->shed_samples += stream->offered - MIN(stream->kept, stream->offered);
    }
    budget_review(&cost->budget, MAX(fixed_ns, 0) * percent_per_ns, streams, table->count);
    set_thresholds(cost, streams, table->count);
    cost->percent = spent_ns * percent_per_ns;
    cost->began_ns = now_ns;
    cost->before = *times;
    if (cost->budget.is_shedding != was_shedding)
        log_change(cost);
}

json_t *cost_describe(const struct cost *cost, const struct cost_times *times)
{
    return json_pack("{sf sf sI sI sI sI sI so}", "cpu_percent", cost->percent,
                     "cpu_budget_percent", cost->budget.limit_percent, "cpu_ns",
                     (json_int_t)total_ns(times), "collector_ns", (json_int_t)times->collector_ns,
                     "readers_ns", (json_int_t)times->readers_ns, "server_ns",
                     (json_int_t)times->server_ns, "shed_samples", (json_int_t)cost->shed_samples,
                     "shed", cost->shed ? json_deep_copy(cost->shed) : json_array());
}
