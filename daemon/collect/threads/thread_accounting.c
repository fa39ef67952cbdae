/* Stores the difference between a thread's report and what was stored before. A thread poll can
 * give a few microseconds to a state that the thread was just leaving, so a later report may show
 * less, and differences stop at zero. */
#include "collect/threads/thread_accounting.h"

#include <assert.h>

static_assert(LATENCY_BINS == STORE_LATENCY_BINS, "the kernel's bins are the store's");

struct cpu_times {
    struct store_cpu_time cpus[TENANCY_SLOTS + 1];
    size_t count;
};

static uint64_t rise(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static uint64_t accounted_until(const struct thread_accounting *accounting)
{
    uint64_t until_ns = accounting->accounted.begin_ns;

    for (size_t state = 0; state < THREAD_STATES; state++)
        until_ns += accounting->accounted.state_ns[state];
    return until_ns;
}

static uint64_t *tenancy_slot(struct cpu_times *tenancy, uint32_t cpu)
{
    for (size_t i = 0; i < tenancy->count; i++)
        if (tenancy->cpus[i].cpu == cpu)
            return &tenancy->cpus[i].on_cpu_ns;
    tenancy->cpus[tenancy->count] = (struct store_cpu_time){.cpu = cpu};
    return &tenancy->cpus[tenancy->count++].on_cpu_ns;
}

static struct cpu_times tenancy_of(const struct thread_counters *counters)
{
    struct cpu_times tenancy = {0};
    uint64_t rest_ns = counters->state_ns[THREAD_RUNNING];

    for (size_t i = 0; i < MIN(counters->tenancy_count, TENANCY_SLOTS); i++) {
        *tenancy_slot(&tenancy, counters->tenancy_cpu[i]) += counters->tenancy_ns[i];
        rest_ns = rise(counters->tenancy_ns[i], rest_ns);
    }
    if (rest_ns && counters->cpu != CPU_NONE)
        *tenancy_slot(&tenancy, counters->cpu) += rest_ns;
    return tenancy;
}

static struct cpu_times tenancy_rise(const struct thread_counters *from,
                                     const struct thread_counters *to)
{
    struct cpu_times before = tenancy_of(from);
    struct cpu_times after = tenancy_of(to);
    struct cpu_times risen = {0};

    for (size_t i = 0; i < after.count; i++) {
        struct store_cpu_time time = after.cpus[i];

        for (size_t j = 0; j < before.count; j++)
            if (before.cpus[j].cpu == time.cpu)
                time.on_cpu_ns = rise(before.cpus[j].on_cpu_ns, time.on_cpu_ns);
        if (time.on_cpu_ns)
            risen.cpus[risen.count++] = time;
    }
    return risen;
}

static struct store_counters counters_rise(const struct thread_counters *from,
                                           const struct thread_counters *to)
{
#define RISE(field) rise(from->field, to->field)
    struct store_counters risen = {
        .on_cpu_ns = RISE(state_ns[THREAD_RUNNING]),
        .runnable_ns = RISE(state_ns[THREAD_RUNNABLE]),
        .sleeping_ns = RISE(state_ns[THREAD_SLEEPING]),
        .uninterruptible_ns = RISE(state_ns[THREAD_UNINTERRUPTIBLE]),
        .quota_ns = RISE(throttled_ns),
        .switches_preempted = RISE(switches[LEFT_PREEMPTED]),
        .switches_sleeping = RISE(switches[LEFT_SLEEPING]),
        .switches_uninterruptible = RISE(switches[LEFT_UNINTERRUPTIBLE]),
        .switches_other = RISE(switches[LEFT_OTHER]),
        .migrations = RISE(migrations),
        .latency_max_ns = RISE(latency_max_ns) ? to->latency_max_ns : 0,
    };

    for (size_t bin = 0; bin < LATENCY_BINS; bin++) {
        risen.latency[bin] = RISE(latencies[bin]);
        /* If the maximum is older than these waits, the start of their bin is all that is sure. */
        if (risen.latency[bin] && bin > 0)
            risen.latency_max_ns = MAX(risen.latency_max_ns, UINT64_C(512) << bin);
    }
#undef RISE
    return risen;
}

/* While the hypervisor or an interrupt has its CPU, a thread is runnable and does not run. */
static void move_stolen_time(struct thread_accounting *accounting, struct store_counters *counters,
                             struct cpu_times *tenancy)
{
    uint64_t stolen_ns = MIN(accounting->stolen_ns, counters->on_cpu_ns);
    uint64_t rest_ns = counters->on_cpu_ns;

    accounting->stolen_ns -= stolen_ns;
    counters->on_cpu_ns -= stolen_ns;
    counters->runnable_ns += stolen_ns;
    counters->stolen_ns = stolen_ns;
    /* The kernel side does not say on which CPU, so each gives up its share. */
    for (size_t i = 0; i < tenancy->count && stolen_ns; i++) {
        uint64_t here_ns = MIN(tenancy->cpus[i].on_cpu_ns, rest_ns);
        uint64_t share_ns = (unsigned __int128)stolen_ns * here_ns / rest_ns;

        tenancy->cpus[i].on_cpu_ns -= share_ns;
        stolen_ns -= share_ns;
        rest_ns -= here_ns;
    }
}

/* Stores what `counters` has beyond `accounted`, over the time that it adds. */
static void account_rise(struct thread_accounting *accounting,
                         const struct accounting_output *output,
                         const struct thread_counters *counters)
{
    static const struct store_counters nothing;
    struct cpu_times tenancy = tenancy_rise(&accounting->accounted, counters);
    struct store_activity activity = {
        .thread = *output->thread,
        .from_ns = timebase_time(output->timebase, accounted_until(accounting)),
        .counters = counters_rise(&accounting->accounted, counters),
        .cpus = tenancy.cpus,
        .cpu_count = tenancy.count,
    };

    move_stolen_time(accounting, &activity.counters, &tenancy);
    accounting->accounted = *counters;
    activity.to_ns =
        MAX(timebase_time(output->timebase, accounted_until(accounting)), activity.from_ns + 1);
    if (memcmp(&activity.counters, &nothing, sizeof(nothing)) != 0)
        store_writer_activity(output->writer, &activity);
}

/* Stores the thread's present state up to `until_ns`, one bucket at a time. */
static void account_stay(struct thread_accounting *accounting,
                         const struct accounting_output *output, uint64_t until_ns)
{
    for (uint64_t from_ns; (from_ns = accounted_until(accounting)) < until_ns;) {
        uint64_t edge_ns =
            timebase_bucket_start(output->timebase, from_ns) + output->timebase->bucket_ns;
        struct thread_counters counters = accounting->accounted;

        counters.state_ns[counters.state] += MIN(edge_ns, until_ns) - from_ns;
        account_rise(accounting, output, &counters);
    }
}

static void end_idle(struct thread_accounting *accounting, const struct accounting_output *output,
                     uint64_t end_ns)
{
    if (!accounting->idle)
        return;
    accounting->idle = false;
    accounting->accounted.state_ns[accounting->accounted.state] +=
        rise(accounted_until(accounting), end_ns);
    store_writer_wait_end(output->writer, output->thread, STORE_WAIT_COUNTERS,
                          timebase_time(output->timebase, accounted_until(accounting)));
}

static void begin_counting(struct thread_accounting *accounting, uint64_t begin_ns)
{
    accounting->accounted = (struct thread_counters){.begin_ns = begin_ns, .since_ns = begin_ns};
    accounting->counting = true;
}

/* Stores all that happened up to the report's last event. */
static void account_events(struct thread_accounting *accounting,
                           const struct accounting_output *output,
                           const struct thread_counters *counters)
{
    enum thread_state state = accounting->accounted.state;
    uint64_t longer_ns = rise(accounting->accounted.state_ns[state], counters->state_ns[state]);

    /* An idle thread has events without a report of its waking only if that report was lost. */
    end_idle(accounting, output, MIN(accounted_until(accounting) + longer_ns, counters->since_ns));
    account_rise(accounting, output, counters);
}

static bool has_events(const struct thread_accounting *accounting,
                       const struct thread_counters *counters)
{
    const struct thread_counters *accounted = &accounting->accounted;

    return counters->since_ns != accounted->since_ns || counters->state != accounted->state ||
           accounted_until(accounting) == accounted->begin_ns;
}

enum thread_accounting_result thread_accounting_add(struct thread_accounting *accounting,
                                                    const struct accounting_output *output,
                                                    const struct thread_report *report, bool insist)
{
    const struct thread_counters *counters = &report->counters;
    uint64_t until_ns = MAX(report->header.time_ns, counters->since_ns);

    if (counters->begin_ns < accounting->accounted.begin_ns || counters->state >= THREAD_STATES)
        return THREAD_ACCOUNTING_STALE;
    if (!accounting->counting || counters->begin_ns > accounting->accounted.begin_ns) {
        if (accounting->counting && report->cause == REPORT_POLL && !insist)
            return THREAD_ACCOUNTING_EARLY;
        end_idle(accounting, output, counters->begin_ns);
        begin_counting(accounting, counters->begin_ns);
    }
    accounting->stolen_ns += rise(accounting->accounted.stolen_ns, counters->stolen_ns);
    accounting->accounted.stolen_ns = counters->stolen_ns;
    if (has_events(accounting, counters))
        account_events(accounting, output, counters);
    if (report->cause == REPORT_POLL) {
        /* The time of a blocked thread is left to thread_accounting_extend(). */
        if (counters->state < THREAD_SLEEPING)
            account_stay(accounting, output, until_ns);
        return THREAD_ACCOUNTING_ADDED;
    }
    end_idle(accounting, output, until_ns);
    account_stay(accounting, output, until_ns);
    begin_counting(accounting, until_ns);
    return THREAD_ACCOUNTING_ADDED;
}

void thread_accounting_extend(struct thread_accounting *accounting,
                              const struct accounting_output *output, uint64_t poll_ns)
{
    const struct thread_counters *accounted = &accounting->accounted;

    if (!accounting->counting || accounting->idle || accounted->state < THREAD_SLEEPING)
        return;
    /* Only a thread that wakes in a later bucket is sure to report the instant at which it did. */
    if ((int64_t)accounted->since_ns >= timebase_bucket_start(output->timebase, poll_ns) ||
        accounted->since_ns + output->timebase->bucket_ns / 2 > poll_ns) {
        account_stay(accounting, output, poll_ns);
        return;
    }
    accounting->idle = true;
    store_writer_wait_begin(
        output->writer,
        &(struct store_wait){
            .thread = *output->thread,
            .role = STORE_WAIT_COUNTERS,
            .start_ns = timebase_time(output->timebase, accounted_until(accounting)),
            .state = thread_accounting_wait_state(accounted->state),
        });
}

void thread_accounting_close(struct thread_accounting *accounting,
                             const struct accounting_output *output, uint64_t end_ns)
{
    end_idle(accounting, output, end_ns);
    begin_counting(accounting, MAX(end_ns, accounting->accounted.begin_ns));
    accounting->counting = false;
}

enum wait_state thread_accounting_wait_state(enum thread_state state)
{
    static const enum wait_state states[THREAD_STATES] = {
        [THREAD_RUNNING] = STATE_NONE,
        [THREAD_RUNNABLE] = STATE_RUNNABLE,
        [THREAD_SLEEPING] = STATE_SLEEPING,
        [THREAD_UNINTERRUPTIBLE] = STATE_UNINTERRUPTIBLE,
    };

    return states[state % THREAD_STATES];
}
