/* Where each thread's time went, why it left the CPU, and how long it queued to get back. */
#include "view/threads.h"

static uint64_t bin_start_ns(size_t bin)
{
    return bin ? UINT64_C(512) << bin : 0;
}

static uint64_t bin_end_ns(const struct store_counters *counters, size_t bin)
{
    uint64_t end_ns = bin_start_ns(bin + 1);
    return bin + 1 < STORE_LATENCY_BINS ? end_ns : MAX(end_ns, counters->latency_max_ns);
}

/* Takes the delays of a bin as spread evenly over it, but never past the known maximum. */
static double percentile_ns(const struct store_counters *counters, double rank)
{
    for (size_t bin = 0; bin < STORE_LATENCY_BINS; bin++) {
        double count = (double)counters->latency[bin];
        if (count > 0 && rank <= count) {
            double end_ns = (double)MIN(bin_end_ns(counters, bin), counters->latency_max_ns);
            double start_ns = MIN((double)bin_start_ns(bin), end_ns);
            return start_ns + (end_ns - start_ns) * rank / count;
        }
        rank -= count;
    }
    return 0;
}

static json_t *describe_latency(const struct store_counters *counters)
{
    size_t first = STORE_LATENCY_BINS;
    size_t last = 0;
    double count = 0;
    for (size_t bin = 0; bin < STORE_LATENCY_BINS; bin++) {
        count += (double)counters->latency[bin];
        first = counters->latency[bin] ? MIN(first, bin) : first;
        last = counters->latency[bin] ? bin : last;
    }

    json_t *buckets = json_array();
    for (size_t bin = first; bin <= last; bin++)
        json_array_append_new(buckets,
                              json_pack("{sI sI sI}", "from_ns", (json_int_t)bin_start_ns(bin),
                                        "to_ns", (json_int_t)bin_end_ns(counters, bin), "count",
                                        (json_int_t)counters->latency[bin]));
    return json_pack("{so so so sI so}", "count", json_rounded(count), "p50_ns",
                     json_rounded(percentile_ns(counters, count * 0.5)), "p99_ns",
                     json_rounded(percentile_ns(counters, count * 0.99)), "max_ns",
                     (json_int_t)counters->latency_max_ns, "buckets", buckets);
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
        json_pack("{sI sI sI sI sI sI so}", "count", (json_int_t)row->count, "on_cpu_ns",
                  (json_int_t)counters->on_cpu_ns, "runnable_ns", (json_int_t)counters->runnable_ns,
                  "throttled_ns", (json_int_t)counters->quota_ns, "sleeping_ns",
                  (json_int_t)counters->sleeping_ns, "uninterruptible_ns",
                  (json_int_t)counters->uninterruptible_ns, "switches", switches));
    return json;
}

int scheduler_answer(struct answer *answer, struct error *error)
{
    g_autoptr(Ranking) threads = threads_new();
    int result = store_read_activity(answer->reader, &answer->query, STORE_COUNTERS | STORE_LATENCY,
                                     threads_add, threads, error);
    if (result < 0)
        return result;

    g_autoptr(Ranking) groups = threads_group(threads, answer->selection, 1);
    threads_answer(answer, groups, describe_thread);

    struct thread_row all = {0};
    const GPtrArray *rows = ranking_sorted(groups);
    for (guint i = 0; i < rows->len; i++)
        thread_row_add(&all, rows->pdata[i]);
    answer_set(answer, "latency", describe_latency(&all.counters));
    return 0;
}
