/* Sizes, makes and drains the rings. A drain stops each ring at a given time, but libbpf stops all
 * of a consumer's rings once one asks it to, so each ring has a consumer of its own. */
#include "collect/kernel/rings.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "base/clock.h"

/* A sample is a few hundred bytes, but brings a copy of its stack while its code is new to us. */
#define BYTES_PER_CPU_AND_HZ 4096
#define SAMPLE_RING_MIN_BYTES (2 << 20)
#define SAMPLE_RING_MAX_BYTES (32 << 20)
/* Reading blocked stacks pauses when this is a quarter full. Two of the largest still fit then. */
#define BLOCKED_STACKS_RING_BYTES (512 << 10)
/* Every active thread reports just after the edge of a bucket. */
#define REPORT_BYTES_PER_CPU (64 << 10)
#define REPORT_RING_MIN_BYTES (1 << 20)
#define RECORDS_PER_CLOCK_READING 32

struct ring {
    int fd; /* -1 if the skeleton owns the map */
    struct ring_buffer *consumer;
    sd_event_source *source;
};

struct rings {
    struct collector_bpf *bpf;
    struct rings_handlers handlers;
    uint32_t sample_ring_bytes;
    uint64_t drain_until_ns;
    int64_t pause_ns;
    size_t drained;
    bool is_paused;
    size_t groups;     /* of CPUs, plus one for blocked stacks */
    struct ring all[]; /* one for each of those, then that of reports */
};

static uint32_t power_of_two_from(uint64_t least)
{
    return 1U << g_bit_storage(least - 1);
}

struct rings *rings_new(struct collector_bpf *bpf, unsigned hz,
                        const struct rings_handlers *handlers)
{
    uint64_t cpus = (uint64_t)libbpf_num_possible_cpus();
    size_t groups = 1 + (cpus + CPUS_PER_RING - 1) / CPUS_PER_RING;
    uint64_t wanted_bytes = MIN(cpus, CPUS_PER_RING) * hz * BYTES_PER_CPU_AND_HZ;
    struct rings *rings = g_malloc0(sizeof(*rings) + (groups + 1) * sizeof(struct ring));

    rings->bpf = bpf;
    rings->handlers = *handlers;
    rings->groups = groups;
    rings->sample_ring_bytes =
        power_of_two_from(CLAMP(wanted_bytes, SAMPLE_RING_MIN_BYTES, SAMPLE_RING_MAX_BYTES));
    for (size_t i = 0; i <= groups; i++)
        rings->all[i].fd = -1;
    bpf_map__set_max_entries(bpf->maps.sample_rings, groups);
    bpf_map__set_max_entries(
        bpf->maps.report_ring,
        power_of_two_from(MAX(cpus * REPORT_BYTES_PER_CPU, REPORT_RING_MIN_BYTES)));
    return rings;
}

static int on_record(void *data, void *record, size_t size_bytes)
{
    struct rings *rings = data;
    const struct record_header *header = record;

    if (size_bytes < sizeof(*header))
        return 0;
    rings->drained++;
    rings->handlers.on_record(header, size_bytes, rings->handlers.data);
    rings->is_paused =
        rings->drained % RECORDS_PER_CLOCK_READING == 0 && clock_monotonic_ns() > rings->pause_ns;
    return rings->is_paused || header->time_ns > rings->drain_until_ns ? -EAGAIN : 0;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct rings *rings = data;

    rings->handlers.on_wake(rings->handlers.data);
    return 0;
}

/* Edge-triggered, since a ring is readable for as long as it holds anything at all. */
static int listen_to(struct rings *rings, struct ring *ring, int fd, sd_event *event)
{
    ring->consumer = ring_buffer__new(fd, on_record, rings, NULL);
    if (!ring->consumer)
        return error_from_errno();
    return sd_event_add_io(event, &ring->source, fd, EPOLLIN | EPOLLET, on_readable, rings);
}

static int make_sample_ring(struct rings *rings, uint32_t group, sd_event *event)
{
    struct ring *ring = &rings->all[group];
    uint32_t size_bytes =
        group == BLOCKED_STACKS_RING ? BLOCKED_STACKS_RING_BYTES : rings->sample_ring_bytes;
    int result;

    ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "samples", 0, 0, size_bytes, NULL);
    if (ring->fd < 0)
        return ring->fd;
    result = bpf_map_update_elem(bpf_map__fd(rings->bpf->maps.sample_rings), &group, &ring->fd, 0);
    return result < 0 ? result : listen_to(rings, ring, ring->fd, event);
}

int rings_connect(struct rings *rings, sd_event *event, struct error *error)
{
    int reports_fd = bpf_map__fd(rings->bpf->maps.report_ring);
    int result = listen_to(rings, &rings->all[rings->groups], reports_fd, event);

    for (uint32_t group = 0; result >= 0 && group < rings->groups; group++)
        result = make_sample_ring(rings, group, event);
    if (result < 0)
        return error_set(error, result,
                         "cannot make the sample rings (%s); raise the memory limit, or lower --hz",
                         g_strerror(-result));
    return 0;
}

void rings_free(struct rings *rings)
{
    for (size_t i = 0; i <= rings->groups; i++) {
        sd_event_source_disable_unref(rings->all[i].source);
        ring_buffer__free(rings->all[i].consumer);
        fd_close(&rings->all[i].fd);
    }
    g_free(rings);
}

size_t rings_drain(struct rings *rings, int64_t pause_ns)
{
    if (!rings->is_paused || pause_ns == DRAIN_NO_PAUSE) {
        rings->drained = 0;
        rings->drain_until_ns = clock_monotonic_ns();
    }
    rings->is_paused = false;
    rings->pause_ns = pause_ns;
    for (size_t i = 0; i <= rings->groups && !rings->is_paused; i++)
        ring_buffer__consume(rings->all[i].consumer);
    return rings->drained;
}

bool rings_drain_is_paused(const struct rings *rings)
{
    return rings->is_paused;
}

uint64_t rings_size_bytes(const struct rings *rings)
{
    return BLOCKED_STACKS_RING_BYTES + (rings->groups - 1) * rings->sample_ring_bytes +
           bpf_map__max_entries(rings->bpf->maps.report_ring);
}
