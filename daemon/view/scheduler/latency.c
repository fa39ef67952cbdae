/* Turns the counters' bins of run-queue delays into a histogram and percentiles. */
#include "view/scheduler/latency.h"

#include <glib.h>
#include <math.h>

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

struct latency latency_from_counters(const struct store_counters *counters)
{
    struct latency latency = {.max_ns = counters->latency_max_ns};
    size_t first = STORE_LATENCY_BINS;
    size_t last = 0;
    for (size_t bin = 0; bin < STORE_LATENCY_BINS; bin++) {
        latency.count += counters->latency[bin];
        first = counters->latency[bin] ? MIN(first, bin) : first;
        last = counters->latency[bin] ? bin : last;
    }
    for (size_t bin = first; bin <= last; bin++)
        latency.buckets[latency.bucket_count++] = (struct latency_bucket){
            bin_start_ns(bin), bin_end_ns(counters, bin), counters->latency[bin]};
    latency.p50_ns = (uint64_t)llround(percentile_ns(counters, (double)latency.count * 0.5));
    latency.p99_ns = (uint64_t)llround(percentile_ns(counters, (double)latency.count * 0.99));
    return latency;
}
