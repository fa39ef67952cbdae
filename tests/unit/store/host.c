/* The simulated host of host.h. With no rig it only adds up. */
#include "host.h"

#include <inttypes.h>

struct moment {
    const struct host *host;
    struct rig *rig;
    int64_t second;
    unsigned short random[3];
    struct totals totals;
};

static uint32_t below(struct moment *moment, uint32_t limit)
{
    return nrand48(moment->random) % limit;
}

static char *some_path(struct moment *moment)
{
    GString *path = g_string_new(below(moment, 10) ? "main" : FRAME_NAME_INCOMPLETE);
    unsigned variety = moment->host->variety ? moment->host->variety : 1 << 30;

    for (unsigned depth = below(moment, 6); depth > 0; depth--)
        g_string_append_printf(path, ";f%u", below(moment, variety));
    return g_string_free(path, FALSE);
}

static void add_sample(struct moment *moment, struct store_thread thread)
{
    g_autofree char *path = some_path(moment);
    struct store_sample sample = {thread, .count = 1, .amount = PERIOD_NS};

    sample.kind = below(moment, 2) ? KIND_CPU : below(moment, KIND_WALL);
    sample.time_ns = AT(moment->second) + below(moment, 500000000);
    if (sample.kind != KIND_CPU) {
        sample.count = 1 + below(moment, 5);
        sample.amount = below(moment, 1 << 30);
    }
    if (sample.kind == KIND_OFFCPU) {
        sample.duration_ns = below(moment, 400000000);
        sample.state = 1 + below(moment, STATE_COUNT - 1);
        sample.reason = below(moment, REASON_COUNT);
    }
    moment->totals.counts[sample.kind] += sample.count;
    moment->totals.amounts[sample.kind] += sample.amount;
    if (moment->rig)
        rig_sample(moment->rig, sample, path);
}

static void add_scheduling(struct moment *moment, struct store_thread thread)
{
    struct store_cpu_time cpu = {below(moment, 4), 1 + below(moment, 1000000000)};
    struct store_activity activity = {thread, AT(moment->second), AT(moment->second + 1),
                                      .cpus = &cpu, .cpu_count = 1};
    struct store_wakeup wakeup = {thread, .waker = {2, 9, "waker"}, .time_ns = activity.from_ns};
    struct store_delay delay = {thread, STORE_CONTENTION_TASK, 2, activity.from_ns, activity.to_ns};
    g_autofree char *path = some_path(moment);
    g_autoptr(GPtrArray) frames = NULL;

    for (size_t i = 0; i < offsetof(struct store_counters, latency) / sizeof(uint64_t); i++)
        ((uint64_t *)&activity.counters)[i] = below(moment, 1 << 28);
    activity.counters.latency[below(moment, STORE_LATENCY_BINS)] = 3;
    wakeup.waited_ns = below(moment, 1 << 20);
    delay.delay_ns = below(moment, 1 << 20);
    totals_add(&moment->totals, &(struct totals){.counters = activity.counters,
                                                 .woken_ns = wakeup.waited_ns,
                                                 .delay_ns = delay.delay_ns});
    moment->totals.cpu_ns[cpu.cpu % 2] += cpu.on_cpu_ns;
    if (!moment->rig)
        return;
    wakeup.stack = wakeup.waker_stack = rig_stack(&frames, path);
    store_writer_activity(moment->rig->writer, &activity);
    store_writer_wakeup(moment->rig->writer, &wakeup);
    store_writer_delay(moment->rig->writer, &delay);
}

/* Threads that wake for one second in so many: waits of every class. */
static void add_waits(struct moment *moment)
{
    static const int64_t periods[] = {4, 25, 97, 250, 4100, 9000, 1 << 30};

    for (uint32_t i = 0; i < G_N_ELEMENTS(periods) * 2; i++) {
        struct store_wait wait = {{1 + i % 2, 500 + i / 2, "sleeper"},
                                  i % 2,
                                  .start_ns = AT(moment->second),
                                  STATE_SLEEPING,
                                  REASON_LOCK};
        int64_t phase = (moment->second + moment->host->seed + NS_PER_MS) % periods[i / 2];
        bool begins = phase == 1 || (phase && moment->second == moment->host->start);

        if (phase && wait.role == STORE_WAIT_COUNTERS)
            moment->totals.counters.sleeping_ns += NS_PER_SECOND;
        if (phase && wait.role == STORE_WAIT_STACK) {
            moment->totals.amounts[KIND_OFFCPU] += NS_PER_SECOND;
            moment->totals.counts[KIND_OFFCPU] += begins;
        }
        if (moment->rig && begins)
            rig_wait(moment->rig, wait, wait.role == STORE_WAIT_STACK ? "main;wait" : "");
        if (moment->rig && !phase)
            store_writer_wait_end(moment->rig->writer, &wait.thread, wait.role, wait.start_ns);
    }
}

static struct totals play(const struct host *host, struct rig *rig, int64_t second)
{
    static const char *const names[] = {"main", "worker-1", "worker-2"};
    struct moment moment = {host, rig, second, {second * 31, second >> 8, host->seed + second}};
    g_autofree char *name = g_strdup_printf("job-%" PRId64, second);
    uint64_t job = 1000000 + second;

    if (rig && !host->variety)
        store_writer_process(
            rig->writer, job,
            &(struct store_process){job, .exited_ns = AT(second + 1), .name = name});
    for (unsigned i = 0; i < host->samples; i++) {
        uint32_t tid = below(&moment, G_N_ELEMENTS(names));
        struct store_thread thread = {1 + below(&moment, 3), tid + 1, names[tid]};

        if (thread.process == 3)
            thread.process = host->variety ? 1 : job;
        add_sample(&moment, thread);
        if (i % 16 == 0)
            add_scheduling(&moment, thread);
    }
    add_waits(&moment);
    return moment.totals;
}

void host_record(const struct host *host, struct rig *rig, int64_t second)
{
    play(host, rig, second);
}

void host_run(const struct host *host, struct rig *rig, int64_t from, int64_t to)
{
    for (int64_t second = from; second < to; second++) {
        play(host, rig, second);
        if ((second + host->seed) % 37 == 0)
            store_writer_flush(rig->writer, AT(second + 1));
        store_writer_seal(rig->writer, AT(second + 1));
        /* After a seal only one call, so that records come in the middle of jobs. */
        while ((second + 1) % 5 == 0 && store_writer_maintain(rig->writer) && (second + 1) % 10)
            continue;
    }
}

struct totals host_totals(const struct host *host, int64_t from, int64_t to)
{
    struct totals sum = {0};

    for (int64_t second = from; second < to; second++) {
        struct totals term = play(host, NULL, second);

        totals_add(&sum, &term);
    }
    return sum;
}

void assert_store_has(const struct host *host, const char *path, int64_t from, int64_t to)
{
    struct totals actual = read_totals(path, AT(from), AT(to), "");
    struct totals expected = host_totals(host, from, to);

    assert_totals_equal(&actual, &expected);
}
