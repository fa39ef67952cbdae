/* Starts and ends runs of collection, and has their one timer. Each tick drains the rings. Once a
 * second it also stores losses and follows the scope and the CPUs, and every few seconds it
 * compares the cost with the budget. */
#include "collect/collector.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/cpu_meter.h"
#include "base/log.h"
#include "collect/cost.h"
#include "collect/flush.h"
#include "collect/kernel/clocks.h"
#include "collect/kernel/features.h"
#include "collect/kernel/live_records.h"
#include "collect/kernel/new_programs.h"
#include "collect/kernel/scope.h"
#include "collect/pace.h"
#include "collect/stalls.h"
#include "collect/standby.h"
#include "collect/status.h"
#include "process/live_processes.h"
#include "process/procfs.h"

/* While a probe is armed, or an ended process keeps a volume busy. */
#define TICK_NS (100 * NS_PER_MS)
/* The symbol worker's answers are not read during a drain, so stacks pile up in the resolver. A
 * drain that has taken this long therefore goes on in slices. Slicing every drain would let a burst
 * fill the rings, and BPF would then cut its copies of stacks short. */
#define LONG_DRAIN_NS (500 * NS_PER_MS)
#define DRAIN_SLICE_NS (10 * NS_PER_MS)
#define CHORES_NS NS_PER_SECOND
#define CLOSE_PATIENCE_NS (3 * NS_PER_SECOND)
/* A step of the wall clock ends the run and leaves a gap. A smaller one is ignored. */
#define CLOCK_STEP_NS (100 * NS_PER_MS)

struct collector {
    sd_event *event;
    sd_event_source *timer;
    struct store_writer *writer;
    struct timebase timebase;
    struct programs programs;
    struct record_source *records;
    struct process_source *processes;
    struct ingest ingest;
    struct clocks *clocks;
    struct scope *scope;
    struct flusher *flusher;
    struct standby *standby;
    struct new_programs *new_programs;
    struct cost cost;
    struct cpu_meter server_meter;
    struct loop_times loop_times;
    struct pace pace;
    bool is_connected; /* the programs are loaded, and can be read */
    bool running;
    bool store_has_work;
    int64_t asleep_ns; /* how long the host had been suspended when the run began */
    uint64_t chores_ns;
};

/* How far `clock` is ahead of CLOCK_MONOTONIC. A preemption between the two readings would falsify
 * that, so they are repeated if they took long. */
static int64_t clock_lead_ns(clockid_t clock)
{
    for (;;) {
        int64_t before_ns = clock_monotonic_ns();
        int64_t time_ns = clock_read_ns(clock);

        if (clock_monotonic_ns() - before_ns < NS_PER_MS)
            return time_ns - before_ns;
    }
}

static void wake_at(struct collector *collector, uint64_t time_ns)
{
    sd_event_source_set_time(collector->timer, time_ns / NS_PER_US + 1);
    sd_event_source_set_enabled(collector->timer, SD_EVENT_ONESHOT);
}

static void on_wake(void *data)
{
    wake_at(data, 0);
}

static struct cost_times read_times(struct collector *collector)
{
    struct cost_times times = {
        .collector_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
        .server_ns = cpu_meter_read(&collector->server_meter),
        .stacks_ns = collector->ingest.counters[COUNTER_STACK_NS],
    };

    symbolizer_cpu_time(collector->ingest.options.symbolizer, &times.readers_ns,
                        &times.first_read_ns);
    memcpy(times.records_ns, live_records_spent_ns(collector->records), sizeof(times.records_ns));
    return times;
}

static int start_clocks(struct collector *collector, struct error *error)
{
    programs_set_rate(&collector->programs, collector->cost.budget.hz);
    return clocks_start(collector->clocks, collector->programs.bpf->bss->settings.period_ns, error);
}

static void stop_run(struct collector *collector, enum store_event_kind why)
{
    struct timebase *timebase = &collector->timebase;

    collector->running = false;
    clocks_stop(collector->clocks);
    programs_detach(&collector->programs);
    ingest_finish(&collector->ingest, clock_monotonic_ns());
    flusher_abandon(
        collector->flusher,
        store_writer_stop(collector->writer, timebase_time(timebase, clock_monotonic_ns()), why));
    process_table_set_following(collector->ingest.processes, false, NULL);
    kept_programs_mark(live_processes_kept(collector->processes), true);
    kept_programs_sweep(live_processes_kept(collector->processes));
}

static int start_run(struct collector *collector, struct error *error)
{
    struct timebase *timebase = &collector->timebase;
    int64_t bucket_ns = (int64_t)timebase->bucket_ns;
    int result = process_table_set_following(collector->ingest.processes, true, error);

    if (result < 0)
        return result;
    timebase->offset_ns = clock_lead_ns(CLOCK_REALTIME);
    collector->asleep_ns = clock_lead_ns(CLOCK_BOOTTIME);
    collector->programs.bpf->bss->settings.bucket_phase_ns =
        (timebase->offset_ns % bucket_ns + bucket_ns) % bucket_ns;
    scope_refresh(collector->scope);
    store_writer_start(collector->writer, timebase_time(timebase, clock_monotonic_ns()),
                       collector->cost.budget.hz);
    result = programs_attach(&collector->programs, error) ?: start_clocks(collector, error);
    if (result < 0) {
        stop_run(collector, STORE_EVENT_STOPPED);
        return result;
    }

    struct cost_times times = read_times(collector);

    collector->running = true;
    cost_begin(&collector->cost, &times, clock_monotonic_ns());
    flusher_begin_run(collector->flusher, collector->cost.began_ns);
    wake_at(collector, 0);
    return 0;
}

/* Starts a new run if the wall clock has stepped. CLOCK_MONOTONIC stands still in a suspend, so
 * that looks like a step too. */
static void follow_wall_clock(struct collector *collector)
{
    int64_t step_ns = clock_lead_ns(CLOCK_REALTIME) - collector->timebase.offset_ns;
    struct error error;
    bool slept;

    if (ABS(step_ns) < CLOCK_STEP_NS)
        return;
    slept = clock_lead_ns(CLOCK_BOOTTIME) - collector->asleep_ns >= CLOCK_STEP_NS;
    log_info(slept ? "the host was suspended for %.1f s" : "the clock stepped by %+.1f s",
             (double)step_ns / NS_PER_SECOND);
    stop_run(collector, slept ? STORE_EVENT_SUSPENDED : STORE_EVENT_CLOCK_STEP);
    if (start_run(collector, &error) < 0)
        log_error("collection is paused: %s", error.message);
}

static void change_rate(struct collector *collector, uint64_t now_ns)
{
    const struct budget *budget = &collector->cost.budget;
    g_autofree char *text = g_strdup_printf(
        "sampling at %u Hz: the cost was %.2f%% of the host, and --cpu-budget is %g", budget->hz,
        collector->cost.percent, budget->limit_percent);
    struct error error;

    log_info("%s", text);
    store_writer_event(collector->writer,
                       &(struct store_event){timebase_time(&collector->timebase, now_ns),
                                             STORE_EVENT_RATE, budget->hz, text});
    clocks_stop(collector->clocks);
    if (start_clocks(collector, &error) < 0)
        log_error("%s", error.message);
}

static void review_cost(struct collector *collector, uint64_t now_ns)
{
    struct cost_times times = read_times(collector);
    unsigned hz = collector->cost.budget.hz;

    cost_review(&collector->cost, &times, now_ns, clocks_count(collector->clocks));
    if (collector->cost.budget.hz != hz)
        change_rate(collector, now_ns);
}

static void on_scope_change(void *data)
{
    struct collector *collector = data;

    if (collector->running && scope_refresh(collector->scope))
        flusher_rescope(collector->flusher, clock_monotonic_ns());
}

static void do_chores(struct collector *collector, uint64_t now_ns)
{
    struct process_table *processes = collector->ingest.processes;
    struct error error;

    ingest_store_losses(&collector->ingest, now_ns);
    on_scope_change(collector);
    if (clocks_follow_hotplug(collector->clocks, now_ns)) {
        process_table_set_following(processes, false, NULL);
        if (process_table_set_following(processes, true, &error) < 0)
            log_error("%s", error.message);
    }
    if (now_ns >= collector->cost.began_ns + BUDGET_WINDOW_NS)
        review_cost(collector, now_ns);
}

/* Returns when to go on. */
static uint64_t collect(struct collector *collector, uint64_t now_ns, bool chores_are_due)
{
    if (!ingest_drain_is_paused(&collector->ingest)) {
        pace_note_drain(&collector->pace, now_ns);
        new_programs_begin_round(collector->new_programs);
    }

    int64_t slice_ns = ingest_drain_is_paused(&collector->ingest) ? DRAIN_SLICE_NS : LONG_DRAIN_NS;
    const struct samples *samples = &collector->ingest.samples;

    ingest_drain(&collector->ingest, (int64_t)now_ns + slice_ns);
    if (chores_are_due)
        do_chores(collector, clock_monotonic_ns());
    if (ingest_drain_is_paused(&collector->ingest))
        return 0;
    kept_programs_sweep(live_processes_kept(collector->processes));
    memory_watcher_advance(samples->memory);

    bool is_busy = resolver_release_volumes(samples->resolver, collector->pace.drained_ns) ||
                   collector_is_probing(collector);
    uint64_t flush_ns = flusher_advance(collector->flusher, clock_monotonic_ns());
    uint64_t drain_ns = pace_next_drain_ns(&collector->pace, clock_monotonic_ns());

    return MIN(MIN(flush_ns, drain_ns), is_busy ? now_ns + TICK_NS : UINT64_MAX);
}

static void check_for_stall(struct collector *collector)
{
    struct store_status store;

    store_writer_status(collector->writer, &store);
    stalls_check(&collector->loop_times, store.busy_ns);
}

static int on_tick(sd_event_source *source, uint64_t due_us, void *data)
{
    struct collector *collector = data;
    uint64_t now_ns = clock_monotonic_ns();
    bool chores_are_due = now_ns >= collector->chores_ns;
    uint64_t next_ns = now_ns + CHORES_NS;

    if (chores_are_due) {
        collector->chores_ns = now_ns + CHORES_NS;
        check_for_stall(collector);
    }
    if (collector->running)
        follow_wall_clock(collector);
    if (collector->running)
        next_ns = collect(collector, now_ns, chores_are_due);
    if (chores_are_due || collector->store_has_work)
        collector->store_has_work = store_writer_maintain(collector->writer);
    if (collector->store_has_work)
        next_ns = MIN(next_ns, (uint64_t)clock_monotonic_ns() + NS_PER_MS);
    wake_at(collector, next_ns);
    return 0;
}

static int connect_to_kernel(struct collector *collector, const struct collector_options *options,
                             struct symbolizer *symbolizer, struct error *error)
{
    int result = programs_open(&collector->programs, options, error);

    if (result < 0)
        return result;
    collector->pace.flags = &collector->programs.bpf->bss->urgent_flags;
    collector->records = live_records_new(&collector->programs, options->hz, on_wake, collector);
    collector->processes = live_processes_new(collector->event, options->disabled & PART_CONTAINERS ? NULL : options->host_root ?: HOST_ROOT);
    result = ingest_open(&collector->ingest,
                         &(struct ingest_options){
                             .collector = options,
                             .event = collector->event,
                             .symbolizer = symbolizer,
                             .writer = collector->writer,
                             .timebase = &collector->timebase,
                             .records = collector->records,
                             .processes = collector->processes,
                             .bpf = collector->programs.bpf,
                         },
                         error);
    result = result ?: programs_load(&collector->programs, error);
    result = result ?: live_records_connect(collector->records, collector->event, error);
    result = result
                 ?: new_programs_start(collector->programs.bpf,
                                       live_processes_kept(collector->processes),
                                       &collector->new_programs, error);
    collector->is_connected = result == 0;
    if (result == 0 && options->preload_path)
        result =
            allocs_probe_preload(collector->ingest.samples.allocs, options->preload_path, error);
    return result;
}

static bool is_alive(void *context, uint32_t pid, int64_t started_ns)
{
    int64_t booted_ns = clock_unix_ns() - clock_read_ns(CLOCK_BOOTTIME);
    struct procfs_stat stat;

    return procfs_stat((pid_t)pid, &stat) &&
           booted_ns + (int64_t)stat.start_ns <= started_ns + CLOCK_STEP_NS;
}

static int build(struct collector *collector, const struct collector_options *options,
                 struct symbolizer *symbolizer, struct error *error)
{
    int result = sd_event_add_time(collector->event, &collector->timer, CLOCK_MONOTONIC, UINT64_MAX,
                                   1000, on_tick, collector);

    if (result < 0)
        return error_set(error, result, "cannot make a timer: %s", g_strerror(-result));
    result = connect_to_kernel(collector, options, symbolizer, error);
    result = result
                 ?: scope_new(collector->programs.bpf, options, collector->event, on_scope_change,
                              collector, &collector->scope, error);
    if (result < 0)
        return result;
    collector->clocks = clocks_new(collector->writer, &collector->timebase,
                                   collector->programs.bpf->progs.on_cpu_clock);
    collector->flusher = flusher_new(&collector->ingest, &collector->timebase);
    collector->standby = standby_start(collector->records, collector->processes);
    result = start_run(collector, error);
    if (result == 0)
        store_writer_end_vanished(collector->writer, is_alive, NULL);
    return result;
}

int collector_open(const struct collector_options *options, sd_event *event,
                   struct store_writer *writer, struct symbolizer *symbolizer,
                   struct collector **out, struct error *error)
{
    struct collector *collector = g_new(struct collector, 1);
    int result;

    *collector = (struct collector){
        .event = event,
        .writer = writer,
        .timebase = {.bucket_ns = options->bucket_ns},
        .cost = {{options->cpu_budget_percent, options->hz, options->hz}, &collector->programs},
        .pace = {.is_eager = options->eager},
    };
    result = build(collector, options, symbolizer, error);
    if (result < 0) {
        struct error cause;

        /* If the kernel lacks a feature, naming it helps more than the error of the call that
         * failed. */
        if (!collector->is_connected && features_check(&cause) < 0)
            error_format(error, "%s", cause.message);
        collector_close(collector);
        return result;
    }
    /* Reading the kernel's BTF leaves megabytes of freed memory behind. */
    malloc_trim(0);
    *out = collector;
    return 0;
}

static void note_done(void *context, int result)
{
    *(bool *)context = true;
}

void collector_close(struct collector *collector)
{
    int64_t deadline_ns = clock_monotonic_ns() + CLOSE_PATIENCE_NS;
    bool flushed = false;

    if (!collector)
        return;
    if (collector->running) {
        collector_flush(collector, note_done, &flushed);
        while (!flushed && clock_monotonic_ns() < deadline_ns &&
               sd_event_get_state(collector->event) == SD_EVENT_INITIAL &&
               sd_event_run(collector->event, TICK_NS / NS_PER_US) >= 0)
            continue;
    }
    if (collector->running)
        stop_run(collector, STORE_EVENT_STOPPED);
    sd_event_source_disable_unref(collector->timer);
    g_clear_pointer(&collector->standby, standby_stop);
    g_clear_pointer(&collector->new_programs, new_programs_stop);
    g_clear_pointer(&collector->flusher, flusher_free);
    g_clear_pointer(&collector->clocks, clocks_free);
    g_clear_pointer(&collector->scope, scope_free);
    ingest_close(&collector->ingest);
    g_clear_pointer(&collector->records, live_records_free);
    g_clear_pointer(&collector->processes, live_processes_free);
    programs_close(&collector->programs);
    cost_clear(&collector->cost);
    g_free(collector);
}

int collector_add_pid(struct collector *collector, pid_t pid, struct error *error)
{
    int result = scope_add_pid(collector->scope, pid, error);

    if (result == 0 && collector->running)
        flusher_rescope(collector->flusher, clock_monotonic_ns());
    return result;
}

void collector_flush(struct collector *collector, collector_flushed_fn *done, void *context)
{
    if (!collector->running) {
        done(context, 0);
        return;
    }
    flusher_request(collector->flusher, done, context);
    wake_at(collector, 0);
}

bool collector_awaits_names(const struct collector *collector, uint64_t time_ns)
{
    return collector->running &&
           resolver_oldest_pending_ns(collector->ingest.samples.resolver) < time_ns;
}

bool collector_preload(struct collector *collector, struct symbol_file *file)
{
    return !collector->running || resolver_preload(collector->ingest.samples.resolver, file);
}

int collector_arm_alloc(struct collector *collector, const struct alloc_request *request,
                        collector_armed_fn *done, void *context, struct error *error)
{
    const struct samples *samples = &collector->ingest.samples;

    if (!collector->running)
        return error_set(error, -EBUSY, "collection is paused; resume it first");
    /* A process that has only just started, or has just run another program, is not known yet. */
    flusher_rescope(collector->flusher, clock_monotonic_ns());

    struct process *process = process_registry_find(samples->registry, request->pid);

    if (!process)
        return error_set(error, -ESRCH, "no process %d is being profiled", request->pid);
    wake_at(collector, 0);
    return memory_watcher_arm(samples->memory, process, request, done, context, error);
}

bool collector_is_probing(const struct collector *collector)
{
    const struct samples *samples = &collector->ingest.samples;

    return allocs_are_probing(samples->allocs) || memory_watcher_is_busy(samples->memory);
}

void collector_pause(struct collector *collector)
{
    if (collector->running)
        stop_run(collector, STORE_EVENT_PAUSED);
}

int collector_resume(struct collector *collector, struct error *error)
{
    return collector->running ? 0 : start_run(collector, error);
}

struct cpu_meter *collector_server_meter(struct collector *collector)
{
    return &collector->server_meter;
}

json_t *collector_status(struct collector *collector)
{
    return status_describe(&collector->ingest, &collector->cost, read_times(collector),
                           collector->clocks, !collector->running);
}
