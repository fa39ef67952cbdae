/* Writes the scheduler's answer as JSON or as text. */
#include "view/common/write.h"
#include "format/figures.h"
#include "view/scheduler/scheduler.h"

static json_t *describe_latency(const struct latency *latency)
{
    json_t *buckets = json_array();
    for (size_t i = 0; i < latency->bucket_count; i++) {
        const struct latency_bucket *bucket = &latency->buckets[i];
        json_array_append_new(
            buckets, json_pack("{sI sI sI}", "from_ns", (json_int_t)bucket->from_ns, "to_ns",
                               (json_int_t)bucket->to_ns, "count", (json_int_t)bucket->count));
    }
    return json_pack("{sI sI sI sI so}", "count", (json_int_t)latency->count, "p50_ns",
                     (json_int_t)latency->p50_ns, "p99_ns", (json_int_t)latency->p99_ns, "max_ns",
                     (json_int_t)latency->max_ns, "buckets", buckets);
}

static json_t *describe_thread(const void *data, const void *context)
{
    const struct thread_row *row = data;
    const struct store_counters *counters = &row->counters;
    json_t *switches =
        json_pack("{sI sI sI sI}", "preempted", (json_int_t)counters->switches_preempted,
                  "sleeping", (json_int_t)counters->switches_sleeping, "uninterruptible",
                  (json_int_t)counters->switches_uninterruptible, "other",
                  (json_int_t)counters->switches_other);
    json_t *json = json_thread(&row->thread);
    json_object_update_new(
        json,
        json_pack("{sI sI sI sI sI sI sI so}", "count", (json_int_t)row->count, "on_cpu_ns",
                  (json_int_t)counters->on_cpu_ns, "runnable_ns", (json_int_t)counters->runnable_ns,
                  "throttled_ns", (json_int_t)counters->quota_ns, "stolen_ns",
                  (json_int_t)counters->stolen_ns, "sleeping_ns", (json_int_t)counters->sleeping_ns,
                  "uninterruptible_ns", (json_int_t)counters->uninterruptible_ns, "switches",
                  switches));
    return json;
}

void scheduler_add_json(const void *answer, json_t *json)
{
    const struct scheduler *scheduler = answer;
    threads_add_json(&scheduler->threads, describe_thread, json);
    json_object_set_new(json, "latency", describe_latency(&scheduler->latency));
}

static void write_threads(const struct threads *threads, FILE *out)
{
    static const struct table_column columns[] = {
        {"PID"},       {"TID"},    {"THREAD", TABLE_LEFT}, {"ON CPU"},   {"QUEUED"},
        {"THROTTLED"}, {"STOLEN"}, {"UNINTERRUPTIBLE"},    {"SLEEPING"}, {"SWITCHES"},
        {"PREEMPTED"}, {0},
    };
    g_autoptr(Table) table = table_new(columns);
    for (size_t i = 0; i < threads_row_count(threads); i++) {
        const struct store_counters *counters = &threads_row(threads, i)->counters;
        uint64_t switches = counters->switches_preempted + counters->switches_sleeping +
                            counters->switches_uninterruptible + counters->switches_other;
        thread_row_add_cells(threads_row(threads, i), table);
        table_cell_ns(table, (double)counters->on_cpu_ns);
        table_cell_ns(table, (double)counters->runnable_ns);
        table_cell_ns(table, (double)counters->quota_ns);
        table_cell_ns(table, (double)counters->stolen_ns);
        table_cell_ns(table, (double)counters->uninterruptible_ns);
        table_cell_ns(table, (double)counters->sleeping_ns);
        table_cell_count(table, (double)switches);
        table_cell_percent(table, (double)counters->switches_preempted, (double)switches);
    }
    table_write(table, 0, "No thread matches the selection.", out);
}

void scheduler_write_text(const void *answer, FILE *out)
{
    const struct scheduler *scheduler = answer;
    const struct latency *latency = &scheduler->latency;
    write_threads(&scheduler->threads, out);
    if (latency->count == 0)
        return;
    g_autofree char *p50 = figure_nanoseconds((double)latency->p50_ns);
    g_autofree char *p99 = figure_nanoseconds((double)latency->p99_ns);
    g_autofree char *max = figure_nanoseconds((double)latency->max_ns);
    fprintf(out, "\nRun-queue latency of %" G_GUINT64_FORMAT " waits: p50 %s, p99 %s, maximum %s\n",
            latency->count, p50, p99, max);
}
