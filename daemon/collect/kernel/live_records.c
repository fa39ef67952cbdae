/* Puts the rings, the two iterators over threads and the counters behind one record source. */
#include "collect/kernel/live_records.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "collect/kernel/blocked_stacks.h"
#include "collect/kernel/rings.h"

#define THREAD_POLL_BATCH 64

struct live_records {
    struct record_source source;
    struct programs *programs;
    struct rings *rings;
    struct blocked_stacks *blocked_stacks; /* NULL without off-CPU stacks */
    struct bpf_link *thread_poll;
    void (*on_wake)(void *data);
    void *data;
};

static struct live_records *live_of(struct record_source *source)
{
    return (struct live_records *)source;
}

static void pass_record(const struct record_header *record, size_t size_bytes, void *data)
{
    const struct live_records *live = data;

    live->source.on_record(record, size_bytes, live->source.data);
}

static void pass_wake(void *data)
{
    const struct live_records *live = data;

    live->on_wake(live->data);
}

static size_t drain(struct record_source *source, int64_t pause_ns)
{
    struct live_records *live = live_of(source);
    size_t records = rings_drain(live->rings, pause_ns);

    if (live->blocked_stacks && !rings_drain_is_paused(live->rings))
        blocked_stacks_note_drain(live->blocked_stacks);
    return records;
}

static bool drain_is_paused(struct record_source *source)
{
    return rings_drain_is_paused(live_of(source)->rings);
}

/* A read can end in the middle of a report, so the whole pass is read before any is used. */
static GByteArray *read_reports(struct bpf_link *thread_poll)
{
    AUTO_FD fd = bpf_iter_create(bpf_link__fd(thread_poll));
    GByteArray *reports = g_byte_array_new();
    uint8_t batch[THREAD_POLL_BATCH * sizeof(struct thread_report)];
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

static GByteArray *poll_threads(struct record_source *source, struct thread_poll_orders *orders)
{
    struct live_records *live = live_of(source);
    struct thread_poll_orders *kernel_orders = &live->programs->bpf->bss->thread_poll_orders;
    GByteArray *reports;

    *kernel_orders = *orders;
    reports = read_reports(live->thread_poll);
    orders->stacks_due = kernel_orders->stacks_due;
    return reports;
}

static uint64_t request_blocked_stacks(struct record_source *source,
                                       const struct thread_poll_orders *orders)
{
    struct live_records *live = live_of(source);

    return live->blocked_stacks ? blocked_stacks_request(live->blocked_stacks, orders) : 0;
}

static bool has_blocked_stacks(struct record_source *source, uint64_t ticket)
{
    return blocked_stacks_is_done(live_of(source)->blocked_stacks, ticket);
}

static void read_counters(struct record_source *source, uint64_t counters[COUNTERS])
{
    programs_read_counters(live_of(source)->programs, counters);
}

struct record_source *live_records_new(struct programs *programs, unsigned hz,
                                       void (*on_wake)(void *data), void *data)
{
    struct live_records *live = g_new(struct live_records, 1);

    *live = (struct live_records){
        .source =
            {
                .has_wakers = programs->bpf->rodata->sample_wakers,
                .drain = drain,
                .drain_is_paused = drain_is_paused,
                .poll_threads = poll_threads,
                .request_blocked_stacks = request_blocked_stacks,
                .has_blocked_stacks = has_blocked_stacks,
                .read_counters = read_counters,
            },
        .programs = programs,
        .rings =
            rings_new(programs->bpf, hz, &(struct rings_handlers){pass_record, pass_wake, live}),
        .on_wake = on_wake,
        .data = data,
    };
    return &live->source;
}

int live_records_connect(struct record_source *source, sd_event *event, struct error *error)
{
    struct live_records *live = live_of(source);
    struct collector_bpf *bpf = live->programs->bpf;
    int result = rings_connect(live->rings, event, error);

    if (!result && bpf->rodata->sample_waits)
        result = blocked_stacks_new(bpf, &live->blocked_stacks, error);
    if (result < 0)
        return result;
    source->loss_slots = bpf->bss->loss_slots;
    live->thread_poll = bpf_program__attach_iter(bpf->progs.thread_poll, NULL);
    if (!live->thread_poll)
        return error_set(error, error_from_errno(), "cannot attach the iterator over threads (%m)");
    return 0;
}

void live_records_free(struct record_source *source)
{
    struct live_records *live = live_of(source);

    g_clear_pointer(&live->blocked_stacks, blocked_stacks_free);
    g_clear_pointer(&live->thread_poll, bpf_link__destroy);
    rings_free(live->rings);
    g_free(live);
}

void live_records_rescue(struct record_source *source)
{
    rings_rescue(live_of(source)->rings);
}

const uint64_t *live_records_spent_ns(struct record_source *source)
{
    return rings_spent_ns(live_of(source)->rings);
}

uint64_t live_records_ring_bytes(struct record_source *source)
{
    return rings_size_bytes(live_of(source)->rings);
}
