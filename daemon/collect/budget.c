/* Plans from what each stream would cost if nothing were shed, so one review finds the answer and
 * none depends on the last. Part of the cost is fixed, and shedding gains little once that is most
 * of it, so each kind of sample keeps a share of the budget. */
#include "collect/budget.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

/* Shares of the limit. */
#define TARGET_SHARE 0.8
#define LEAST_CPU_SHARE 0.5
#define LEAST_OTHER_SHARE 0.25
/* A CPU sample is dear if it costs this many times as much as the cheapest quarter do. */
#define DEAR_FACTOR 4
#define LOWEST_HZ 7
/* The rate falls below this only while CPU samples are most of the cost. */
#define USEFUL_HZ 49
/* A smaller change is not worth restarting the clocks, or a mark on the timeline. */
#define RATE_STEP 0.2
#define MAX_THRESHOLD 0x1p36

struct stream_list {
    struct budget_stream *streams;
    size_t count;
};

static double demand_of(const struct budget_stream *stream)
{
    return (double)stream->offered * stream->sample_percent;
}

static double cost_of(struct stream_list list)
{
    double percent = 0;

    for (size_t i = 0; i < list.count; i++)
        percent += demand_of(&list.streams[i]) * list.streams[i].kept_share;
    return percent;
}

/* CPU streams come first, the cheapest samples first. The others follow, by their whole cost. */
static int compare_streams(const void *left, const void *right)
{
    const struct budget_stream *a = left, *b = right;
    bool a_is_cpu = a->key.kind == STREAM_CPU, b_is_cpu = b->key.kind == STREAM_CPU;

    if (a_is_cpu != b_is_cpu)
        return b_is_cpu - a_is_cpu;

    double difference =
        a_is_cpu ? a->sample_percent - b->sample_percent : demand_of(a) - demand_of(b);

    return (difference > 0) - (difference < 0);
}

/* Gives each stream an equal part of the room, and passes on what the small ones leave. */
static void shed_others(struct stream_list list, double room_percent)
{
    for (size_t i = 0; i < list.count; i++) {
        struct budget_stream *stream = &list.streams[i];
        double part_percent = room_percent / (double)(list.count - i);

        room_percent -= MIN(part_percent, demand_of(stream));
        if (demand_of(stream) <= part_percent)
            continue;
        stream->kept_share = part_percent / demand_of(stream);
        /* However the weights are spread, no more than their sum over the threshold are kept. */
        stream->threshold = (uint64_t)MIN((double)stream->offered_weight /
                                              ((double)stream->offered * stream->kept_share),
                                          MAX_THRESHOLD);
    }
}

static double usual_sample_percent(struct stream_list cpu)
{
    uint64_t samples = 0, cheaper = 0;

    for (size_t i = 0; i < cpu.count; i++)
        samples += cpu.streams[i].offered;
    for (size_t i = 0; i < cpu.count; i++) {
        cheaper += cpu.streams[i].offered;
        if (4 * cheaper >= samples)
            return cpu.streams[i].sample_percent;
    }
    return 0;
}

/* Keeps one in so many of the dearest streams' samples: no fewer than will save the excess, or make
 * them cost what a usual stream's do. */
static void shed_dear_cpu(struct stream_list cpu, double excess_percent)
{
    double usual_percent = usual_sample_percent(cpu);

    for (size_t i = cpu.count; i-- > 0 && excess_percent > 0;) {
        struct budget_stream *stream = &cpu.streams[i];
        double demand = demand_of(stream);

        if (!demand || stream->sample_percent <= DEAR_FACTOR * usual_percent)
            continue;
        stream->kept_share =
            1 / ceil(1 / MAX(1 - excess_percent / demand, usual_percent / stream->sample_percent));
        excess_percent -= demand * (1 - stream->kept_share);
    }
}

static void set_rate(struct budget *budget, double hz)
{
    /* An odd rate does not keep step with a program's timers. */
    if (hz >= budget->full_hz * (1 - RATE_STEP / 2))
        budget->hz = budget->full_hz;
    else if (fabs(hz - budget->hz) > RATE_STEP * MIN(hz, budget->hz) || hz <= LOWEST_HZ)
        budget->hz = MIN(MAX((unsigned)hz | 1, LOWEST_HZ), budget->full_hz);
}

static void shed_cpu(struct budget *budget, struct stream_list cpu, double rest_percent)
{
    double limit = budget->limit_percent;
    double useful_percent = MAX(limit, cost_of(cpu) * USEFUL_HZ / budget->hz);
    double room = MAX(TARGET_SHARE * limit - rest_percent, LEAST_CPU_SHARE * limit);

    room = MAX(room, MIN(rest_percent, useful_percent));

    /* The streams were measured at the present rate. */
    double room_at_this_rate = room * budget->hz / budget->full_hz;

    shed_dear_cpu(cpu, cost_of(cpu) - room_at_this_rate);
    set_rate(budget, cost_of(cpu) > 0 ? budget->hz * room / cost_of(cpu) : budget->full_hz);
    for (size_t i = 0; i < cpu.count; i++)
        if (cpu.streams[i].kept_share < 1)
            cpu.streams[i].threshold =
                NS_PER_SECOND / budget->hz * llround(1 / cpu.streams[i].kept_share);
}

void budget_review(struct budget *budget, double fixed_percent, struct budget_stream *streams,
                   size_t count)
{
    double limit = budget->limit_percent;
    bool was_cutting = budget->is_shedding || budget->hz < budget->full_hz;
    struct stream_list cpu = {streams};

    if (count)
        qsort(streams, count, sizeof(*streams), compare_streams);
    for (size_t i = 0; i < count; i++) {
        streams[i].kept_share = 1;
        streams[i].threshold = 0;
        cpu.count += streams[i].key.kind == STREAM_CPU;
    }

    struct stream_list others = {count ? streams + cpu.count : NULL, count - cpu.count};
    double cpu_percent = cost_of(cpu) * budget->full_hz / budget->hz;
    bool is_over = limit > 0 && fixed_percent + cpu_percent + cost_of(others) > limit;
    /* A bucket is written in every other window, so look at three, and plan for the mean of two. */
    double mean_fixed_percent = (fixed_percent + budget->last_fixed_percent) / 2;

    budget->last_fixed_percent = fixed_percent;
    budget->windows_over = (budget->windows_over << 1 | is_over) & 7;
    if (!was_cutting && !(is_over && budget->windows_over > 1))
        return;
    shed_others(others, MAX(TARGET_SHARE * limit - mean_fixed_percent - cpu_percent,
                            LEAST_OTHER_SHARE * limit));
    shed_cpu(budget, cpu, mean_fixed_percent + cost_of(others));
    budget->is_shedding = false;
    for (size_t i = 0; i < count; i++)
        budget->is_shedding |= streams[i].threshold > 0;
}
