/* Builds the road, and sends each record down it. */
#include "collect/intake.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

#define CENSUS_BATCH 64
#define WAKER_PATIENCE_NS (10 * NS_PER_SECOND)

const char *const intake_counter_names[COUNTERS] = {
    [COUNTER_CPU_SAMPLES] = "cpu_samples",
    [COUNTER_WAIT_SAMPLES] = "offcpu_samples",
    [COUNTER_WAKER_SAMPLES] = "waker_samples",
    [COUNTER_FAULT_SAMPLES] = "faults_samples",
    [COUNTER_ALLOC_SAMPLES] = "alloc_samples",
    [COUNTER_SWEPT_STACKS] = "blocked_stacks",
    [COUNTER_STACK_NS] = "stack_ns",
    [COUNTER_OUTSIDE_NAMESPACE] = "outside_namespace",
    [LOST_CPU_SAMPLES] = "cpu_ring_full",
    [LOST_WAIT_SAMPLES] = "offcpu_ring_full",
    [LOST_WAKER_SAMPLES] = "waker_ring_full",
    [LOST_FAULT_SAMPLES] = "faults_ring_full",
    [LOST_ALLOC_SAMPLES] = "alloc_ring_full",
    [LOST_SWEPT_STACKS] = "blocked_stack_ring_full",
    [LOST_THREAD_REPORTS] = "thread_report_ring_full",
    [LOST_THREADS] = "thread_no_memory",
};

static struct process *process_of(struct intake *intake, const struct record_header *header)
{
    return process_table_get(intake->processes, &header->thread.process, header->time_ns,
                             header->cgroup_id);
}

static void take_report(struct intake *intake, const struct thread_report *report)
{
    thread_table_report(intake->samples.threads, process_of(intake, &report->header), report);
}

/* A stack of the kernel alone can be named under any process. */
static struct process *owner_of_stack(struct intake *intake, const struct sample_record *record)
{
    const struct neighbour *waker = &record->waker.waker;

    if (record->header.type != RECORD_WAKER || !record->waker.in_scope)
        return process_of(intake, &record->header);
    return process_table_get(intake->processes, &waker->process, record->header.time_ns,
                             waker->cgroup_id);
}

static void on_record(const struct record_header *header, size_t size_bytes, void *data)
{
    struct intake *intake = data;
    const struct sample_record *sample = (const struct sample_record *)header;
    size_t head_bytes =
        header->type == RECORD_ALLOC ? sizeof(struct alloc_record) : sizeof(*sample);

    if (header->type == RECORD_RESCOPE)
        intake->wants_rescope = true;
    else if (header->type == RECORD_THREAD && size_bytes == sizeof(struct thread_report))
        take_report(intake, (const struct thread_report *)header);
    else if (header->type >= RECORD_THREAD || size_bytes < head_bytes ||
             resolver_submit(intake->samples.resolver, owner_of_stack(intake, sample),
                             header->time_ns, sample, head_bytes, size_bytes) < 0)
        intake->malformed_records++;
}

static void on_wake(void *data)
{
    struct intake *intake = data;

    intake->options.on_wake(intake->options.data);
}

static void on_stack(const struct resolved_stack *stack, void *data)
{
    struct intake *intake = data;
    const struct record_header *header = stack->header;

    /* A deadlock would keep this stack for ever, so it deserves another try. */
    if (header->type == RECORD_WAITING && stack->was_hurried)
        sweeper_widen_span(&intake->retake, (struct time_span){header->time_ns, header->time_ns});
    samples_store(&intake->samples, stack);
}

static int open_resolver(struct intake *intake, struct error *error)
{
    const struct collector_options *options = intake->options.collector;
    size_t count = 0;

    for (size_t part = 0; part < PART_COUNT; part++)
        if (options->disabled & 1U << part)
            intake->disabled[count++] = collector_part_names[part];
    return resolver_new(
        &(struct resolver_options){
            .object = intake->options.programs->bpf->obj,
            .event = intake->options.event,
            .processes = intake->processes,
            .symbolizer = intake->options.symbolizer,
            .copy_only = options->unwind_copy,
            .disabled = intake->disabled,
            .on_stack = on_stack,
            .data = intake,
        },
        &intake->samples.resolver, error);
}

int intake_open(struct intake *intake, const struct intake_options *options, struct error *error)
{
    struct collector_bpf *bpf = options->programs->bpf;
    struct samples *samples = &intake->samples;
    int result;

    intake->options = *options;
    intake->rings = rings_new(bpf, options->collector->hz,
                              &(struct rings_handlers){on_record, on_wake, intake});
    result = process_table_new(options->event, &intake->processes, error);
    result = result ?: open_resolver(intake, error);
    result = result ?: programs_load(options->programs, error);
    result = result ?: rings_connect(intake->rings, options->event, error);
    if (!result && bpf->rodata->sample_waits)
        result = sweeper_new(bpf, &intake->sweeper, error);
    if (result < 0)
        return result;
    intake->census = bpf_program__attach_iter(bpf->progs.census, NULL);
    if (!intake->census)
        return error_set(error, error_from_errno(), "cannot attach the iterator over threads (%m)");
    samples->journal = options->journal;
    samples->roster = roster_new(options->journal, intake->processes);
    samples->threads = thread_table_new(options->journal, samples->roster, samples->resolver);
    if (bpf->rodata->sample_wakers)
        samples->wakeups = wakeups_new(options->journal->writer);
    return allocs_new(&(struct allocs_options){options->collector, bpf, options->journal,
                                               intake->processes, samples->resolver,
                                               samples->roster, options->symbolizer},
                      &samples->allocs, error);
}

void intake_close(struct intake *intake)
{
    g_clear_pointer(&intake->samples.allocs, allocs_free);
    g_clear_pointer(&intake->sweeper, sweeper_free);
    g_clear_pointer(&intake->census, bpf_link__destroy);
    g_clear_pointer(&intake->rings, rings_free);
    g_clear_pointer(&intake->samples.resolver, resolver_free);
    g_clear_pointer(&intake->samples.wakeups, wakeups_free);
    g_clear_pointer(&intake->samples.threads, thread_table_free);
    g_clear_pointer(&intake->samples.roster, roster_free);
    g_clear_pointer(&intake->processes, process_table_free);
}

size_t intake_drain(struct intake *intake, int64_t pause_ns)
{
    size_t records;

    /* An update may forget processes whose samples a paused drain has yet to reach. */
    if (!rings_drain_is_paused(intake->rings))
        process_table_update(intake->processes);
    records = rings_drain(intake->rings, pause_ns);
    resolver_tick(intake->samples.resolver);
    if (rings_drain_is_paused(intake->rings))
        return records;
    if (intake->sweeper)
        sweeper_note_drain(intake->sweeper);
    allocs_advance(intake->samples.allocs, clock_monotonic_ns());
    return records;
}

/* Returns the whole reports of one pass. A read can end in the middle of one. */
static GByteArray *read_census(const struct intake *intake)
{
    AUTO_FD fd = bpf_iter_create(bpf_link__fd(intake->census));
    GByteArray *reports = g_byte_array_new();
    uint8_t batch[CENSUS_BATCH * sizeof(struct thread_report)];
    ssize_t length = fd;

    while (fd >= 0 && (length = read(fd, batch, sizeof(batch))) != 0) {
        if (length > 0)
            g_byte_array_append(reports, batch, length);
        else if (errno != EAGAIN && errno != EINTR)
            break;
    }
    if (length < 0)
        log_warning("cannot count the threads' time (%m); it will be booked late");
    return reports;
}

uint64_t intake_census(struct intake *intake, struct census_orders orders)
{
    struct census_orders *kernel_orders = &intake->options.programs->bpf->bss->census_orders;
    struct thread_table *threads = intake->samples.threads;
    g_autoptr(GByteArray) reports = NULL;

    intake_book_losses(intake, orders.time_ns);
    if (thread_table_begin_census(threads, intake->reports_were_lost))
        orders.flags |= CENSUS_EVERYONE | (orders.flags & CENSUS_DISMISS ? 0 : CENSUS_RESCOPE);
    intake->reports_were_lost = false;
    if (orders.flags & CENSUS_RESCOPE)
        intake->wants_rescope = false;
    orders.retake = intake->retake;
    intake->retake = (struct time_span){0};
    *kernel_orders = orders;
    reports = read_census(intake);
    /* The rings hold the reports that belong before these. */
    intake_drain(intake, RINGS_NO_PAUSE);
    for (size_t i = 0; i < reports->len / sizeof(struct thread_report); i++)
        take_report(intake, (const struct thread_report *)reports->data + i);
    thread_table_end_census(threads, orders.time_ns);
    roster_prune(intake->samples.roster, orders.time_ns);
    if (!intake->sweeper || !kernel_orders->stacks_due)
        return 0;
    return sweeper_request(intake->sweeper, &orders);
}

bool intake_has_swept(const struct intake *intake, uint64_t ticket)
{
    return !ticket || sweeper_is_done(intake->sweeper, ticket);
}

void intake_book_losses(struct intake *intake, uint64_t now_ns)
{
    const struct journal *journal = intake->options.journal;
    uint64_t counters[COUNTERS];

    programs_read_counters(intake->options.programs, counters);
    for (size_t i = FIRST_LOSS; i < COUNTERS; i++)
        if (counters[i] > intake->counters[i])
            store_writer_loss(journal->writer, journal_time(journal, now_ns),
                              intake_counter_names[i], counters[i] - intake->counters[i]);
    intake->reports_were_lost |=
        counters[LOST_THREAD_REPORTS] > intake->counters[LOST_THREAD_REPORTS] ||
        counters[LOST_THREADS] > intake->counters[LOST_THREADS];
    memcpy(intake->counters, counters, sizeof(counters));
}

void intake_settle(struct intake *intake, uint64_t before_ns)
{
    thread_table_close_ended_waits(intake->samples.threads, before_ns);
    if (intake->samples.wakeups && before_ns > WAKER_PATIENCE_NS)
        wakeups_expire(intake->samples.wakeups, before_ns - WAKER_PATIENCE_NS);
}

void intake_finish(struct intake *intake, uint64_t now_ns)
{
    intake_census(intake, (struct census_orders){.time_ns = now_ns, .flags = CENSUS_DISMISS});
    resolver_give_up(intake->samples.resolver, UINT64_MAX);
    allocs_stop(intake->samples.allocs);
    intake_settle(intake, UINT64_MAX);
    thread_table_clear(intake->samples.threads);
}
