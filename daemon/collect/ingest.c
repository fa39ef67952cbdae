/* Dispatches each record by its type, and runs the thread poll. */
#include "collect/ingest.h"

#include "collect/kernel/blocked_stacks.h"

#define WAKER_PATIENCE_NS (10 * NS_PER_SECOND)
/* /proc/stat counts in steps of 10 ms, so readings that are close together say little. */
#define CPU_LOAD_DRAIN_NS (900 * NS_PER_MS)
#define CPU_LOAD_POLL_NS (200 * NS_PER_MS)

const char *const ingest_counter_names[COUNTERS] = {
    [COUNTER_CPU_SAMPLES] = "cpu_samples",
    [COUNTER_WAIT_SAMPLES] = "offcpu_samples",
    [COUNTER_WAKER_SAMPLES] = "waker_samples",
    [COUNTER_FAULT_SAMPLES] = "faults_samples",
    [COUNTER_ALLOC_SAMPLES] = "alloc_samples",
    [COUNTER_BLOCKED_STACKS] = "blocked_stacks",
    [COUNTER_STACK_NS] = "stack_ns",
    [COUNTER_OUTSIDE_NAMESPACE] = "outside_namespace",
    [LOST_CPU_SAMPLES] = "cpu_ring_full",
    [LOST_WAIT_SAMPLES] = "offcpu_ring_full",
    [LOST_WAKER_SAMPLES] = "waker_ring_full",
    [LOST_FAULT_SAMPLES] = "faults_ring_full",
    [LOST_ALLOC_SAMPLES] = "alloc_ring_full",
    [LOST_BLOCKED_STACKS] = "blocked_stack_ring_full",
    [LOST_THREAD_REPORTS] = "thread_report_ring_full",
    [LOST_THREADS] = "thread_no_memory",
};

static struct process *process_of(struct ingest *ingest, const struct record_header *header)
{
    return process_table_get(ingest->processes, &header->thread.process, header->time_ns,
                             header->cgroup_id);
}

/* The moment between a fork and its exec counts as a part of the program that is run. Otherwise
 * each command would take two processes, and one would bear its parent's name. */
static bool take_fork_report(struct ingest *ingest, const struct thread_report *report)
{
    if (report->cause != REPORT_EXEC ||
        !process_table_is_fresh_fork(ingest->processes, &report->header.thread.process,
                                     report->header.time_ns))
        return false;

    struct thread_report first = *report;

    first.cause = REPORT_TURN;
    first.header.thread.process.exec_count++;
    thread_table_report(ingest->samples.threads, process_of(ingest, &first.header), &first);
    return true;
}

static void take_report(struct ingest *ingest, const struct thread_report *report)
{
    if (!take_fork_report(ingest, report))
        thread_table_report(ingest->samples.threads, process_of(ingest, &report->header), report);
}

/* A waker outside the scope has only a kernel stack, which can be named under any process. */
static struct process *owner_of_stack(struct ingest *ingest, const struct sample_record *record)
{
    const struct neighbour *waker = &record->waker.waker;

    if (record->header.type != RECORD_WAKER || !record->waker.in_scope)
        return process_of(ingest, &record->header);
    return process_table_get(ingest->processes, &waker->process, record->header.time_ns,
                             waker->cgroup_id);
}

/* Of what comes before a sample's stack. */
static size_t head_bytes_of(enum record_type type)
{
    if (type == RECORD_WAIT || type == RECORD_WAITING)
        return sizeof(struct wait_record);
    return type == RECORD_ALLOC ? sizeof(struct alloc_record) : sizeof(struct sample_record);
}

static void on_record(const struct record_header *header, size_t size_bytes, void *data)
{
    struct ingest *ingest = data;
    const struct sample_record *sample = (const struct sample_record *)header;
    size_t head_bytes = head_bytes_of(header->type);

    if (header->type == RECORD_RESCOPE)
        ingest->wants_rescope = true;
    else if (header->type == RECORD_THREAD && size_bytes == sizeof(struct thread_report))
        take_report(ingest, (const struct thread_report *)header);
    else if (header->type >= RECORD_THREAD || size_bytes < head_bytes ||
             resolver_submit(ingest->samples.resolver, owner_of_stack(ingest, sample),
                             header->time_ns, sample, head_bytes, size_bytes) < 0)
        ingest->malformed_records++;
}

static void on_stack(const struct resolved_stack *stack, void *data)
{
    struct ingest *ingest = data;
    const struct record_header *header = stack->header;

    /* A blocked thread's stack is stored once for the whole wait. If its names were not ready, read
     * it again. */
    if (header->type == RECORD_WAITING && stack->was_hurried)
        blocked_stacks_widen_span(&ingest->retake,
                                  (struct time_span){header->time_ns, header->time_ns});
    if (header->type == RECORD_TASK)
        inspector_store_task(ingest->samples.inspector, stack);
    else
        samples_store(&ingest->samples, stack);
}

static int open_resolver(struct ingest *ingest, struct error *error)
{
    const struct collector_options *options = ingest->options.collector;

    return resolver_new(
        &(struct resolver_options){
            .object = ingest->options.bpf ? ingest->options.bpf->obj : NULL,
            .clock = ingest->options.timebase->clock,
            .event = ingest->options.event,
            .processes = ingest->processes,
            .symbolizer = ingest->options.symbolizer,
            .copy_only = options->unwind_copy,
            .disabled_runtimes = options->disabled >> PART_RUNTIMES_SHIFT,
            .on_stack = on_stack,
            .data = ingest,
            .variable_of = wait_judge_variable,
        },
        &ingest->samples.resolver, error);
}

static bool has_any(char *const *list)
{
    return list && *list;
}

static bool is_scoped(const struct collector_options *options)
{
    return options->scope_only || options->pid_count || has_any(options->cgroups) ||
           has_any(options->units) || has_any(options->skip_cgroups);
}

static void store_cpu_load(struct ingest *ingest, uint64_t interval_ns)
{
    if (ingest->reads_cpu_load)
        cpu_load_store(&ingest->cpu_load, ingest->options.writer, ingest->options.timebase,
                       interval_ns);
}

static int open_memory(struct ingest *ingest, struct error *error)
{
    const struct ingest_options *given = &ingest->options;
    struct samples *samples = &ingest->samples;
    const struct allocs_options options = {given->collector,  given->bpf,        given->writer,
                                           given->timebase,   ingest->processes, samples->resolver,
                                           samples->registry, given->symbolizer};
    int result = allocs_new(&options, &samples->allocs, error);

    if (result == 0)
        samples->memory = memory_watcher_new(&options, samples->allocs);
    return result;
}

int ingest_open(struct ingest *ingest, const struct ingest_options *options, struct error *error)
{
    struct samples *samples = &ingest->samples;
    int result;

    ingest->options = *options;
    ingest->reads_cpu_load = options->bpf && is_scoped(options->collector);
    options->records->on_record = on_record;
    options->records->data = ingest;
    result = process_table_new(options->processes, &ingest->processes, error);
    result = result ?: open_resolver(ingest, error);
    if (result < 0)
        return result;
    samples->writer = options->writer;
    samples->timebase = options->timebase;
    samples->registry = process_registry_new(options->writer, options->timebase, ingest->processes);
    samples->threads =
        thread_table_new(options->writer, options->timebase, samples->registry, samples->resolver);
    samples->judge =
        wait_judge_new(samples->resolver, !(options->collector->disabled & PART_OBJECTS));
    if (options->records->has_wakers)
        samples->wakeups = wakeups_new(options->writer);
    if (options->bpf)
        samples->inspector = inspector_new(
            &(struct inspector_options){options->collector, options->event, options->writer,
                                        options->timebase, samples->resolver, samples->registry,
                                        samples->threads, options->bpf->maps.label_sources});
    return open_memory(ingest, error);
}

void ingest_close(struct ingest *ingest)
{
    g_clear_pointer(&ingest->samples.inspector, inspector_free);
    g_clear_pointer(&ingest->samples.allocs, allocs_free);
    g_clear_pointer(&ingest->samples.memory, memory_watcher_free);
    g_clear_pointer(&ingest->samples.resolver, resolver_free);
    g_clear_pointer(&ingest->samples.judge, wait_judge_free);
    g_clear_pointer(&ingest->samples.wakeups, wakeups_free);
    g_clear_pointer(&ingest->samples.threads, thread_table_free);
    g_clear_pointer(&ingest->samples.registry, process_registry_free);
    g_clear_pointer(&ingest->processes, process_table_free);
    cpu_load_clear(&ingest->cpu_load);
}

bool ingest_drain_is_paused(const struct ingest *ingest)
{
    return ingest->options.records->drain_is_paused(ingest->options.records);
}

size_t ingest_drain(struct ingest *ingest, int64_t pause_ns)
{
    struct record_source *source = ingest->options.records;
    size_t records;

    /* An update may forget processes whose samples a paused drain has yet to reach. */
    if (!ingest_drain_is_paused(ingest))
        process_table_update(ingest->processes);
    records = source->drain(source, pause_ns);
    resolver_tick(ingest->samples.resolver);
    store_cpu_load(ingest, CPU_LOAD_DRAIN_NS);
    if (!ingest_drain_is_paused(ingest)) {
        allocs_advance(ingest->samples.allocs, timebase_now(ingest->options.timebase));
        inspector_advance(ingest->samples.inspector);
    }
    return records;
}

uint64_t ingest_poll_threads(struct ingest *ingest, struct thread_poll_orders orders)
{
    struct record_source *source = ingest->options.records;
    struct thread_table *threads = ingest->samples.threads;
    g_autoptr(GByteArray) reports = NULL;

    ingest_store_losses(ingest, orders.time_ns);
    store_cpu_load(ingest, CPU_LOAD_POLL_NS);
    inspector_flush(ingest->samples.inspector, orders.time_ns);
    ingest->polled_ns = orders.time_ns;
    if (thread_table_begin_poll(threads, ingest->reports_were_lost))
        orders.flags |=
            THREAD_POLL_EVERYONE | (orders.flags & THREAD_POLL_DISMISS ? 0 : THREAD_POLL_RESCOPE);
    ingest->reports_were_lost = false;
    if (orders.flags & THREAD_POLL_RESCOPE)
        ingest->wants_rescope = false;
    orders.retake = ingest->retake;
    ingest->retake = (struct time_span){0};
    reports = source->poll_threads(source, &orders);
    /* The rings hold the reports that belong before these. */
    ingest_drain(ingest, DRAIN_NO_PAUSE);
    for (size_t i = 0; i < reports->len / sizeof(struct thread_report); i++) {
        const struct thread_report *report = (const struct thread_report *)reports->data + i;

        if (orders.flags & THREAD_POLL_DISMISS)
            thread_table_leave_wait_open(threads, report);
        take_report(ingest, report);
    }
    thread_table_end_poll(threads, orders.time_ns);
    /* A process must keep its identity for as long as one of its stacks waits for names. */
    process_registry_prune(
        ingest->samples.registry,
        MIN(orders.time_ns, resolver_oldest_pending_ns(ingest->samples.resolver)));
    return orders.stacks_due ? source->request_blocked_stacks(source, &orders) : 0;
}

bool ingest_has_blocked_stacks(const struct ingest *ingest, uint64_t ticket)
{
    return !ticket || ingest->options.records->has_blocked_stacks(ingest->options.records, ticket);
}

static struct losses_source losses_source_of(const struct ingest *ingest)
{
    const struct ingest_options *options = &ingest->options;

    return (struct losses_source){options->records->loss_slots, ingest_counter_names + FIRST_LOSS,
                                  options->writer, options->timebase, ingest->polled_ns};
}

void ingest_store_losses(struct ingest *ingest, uint64_t now_ns)
{
    struct losses_source source = losses_source_of(ingest);
    uint64_t counters[COUNTERS];

    ingest->options.records->read_counters(ingest->options.records, counters);
    losses_store(&ingest->losses, &source, now_ns);
    ingest->reports_were_lost |=
        counters[LOST_THREAD_REPORTS] > ingest->counters[LOST_THREAD_REPORTS] ||
        counters[LOST_THREADS] > ingest->counters[LOST_THREADS];
    /* A thread whose last report was lost counts as alive until a poll misses it. */
    ingest->wants_rescope |= ingest->reports_were_lost;
    memcpy(ingest->counters, counters, sizeof(counters));
}

void ingest_settle(struct ingest *ingest, uint64_t before_ns)
{
    thread_table_close_ended_waits(ingest->samples.threads, before_ns);
    if (ingest->samples.wakeups)
        wakeups_expire(ingest->samples.wakeups, before_ns - MIN(before_ns, WAKER_PATIENCE_NS),
                       timebase_time(ingest->options.timebase, before_ns));
}

void ingest_finish(struct ingest *ingest, uint64_t now_ns)
{
    ingest_poll_threads(
        ingest, (struct thread_poll_orders){.time_ns = now_ns, .flags = THREAD_POLL_DISMISS});
    resolver_give_up(ingest->samples.resolver, UINT64_MAX);
    inspector_stop(ingest->samples.inspector);
    resolver_release_all_volumes(ingest->samples.resolver);
    allocs_stop(ingest->samples.allocs);
    memory_watcher_stop(ingest->samples.memory);
    ingest_settle(ingest, UINT64_MAX);
    thread_table_clear(ingest->samples.threads);
    cpu_load_clear(&ingest->cpu_load);

    struct losses_source source = losses_source_of(ingest);

    losses_end_run(&ingest->losses, &source);
}
