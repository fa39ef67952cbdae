/* Sizes, makes and drains the rings. A drain stops each ring at a given time, but libbpf stops all
 * of a consumer's rings once one asks it to, so each ring has a consumer of its own.
 *
 * Handling a record can block. So a drain copies a few records out of a ring, and handles them
 * without the lock, which rings_rescue() can then take. */
#include "collect/kernel/rings.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "collect/kernel/spool.h"

/* A sample is a few hundred bytes, but brings a copy of its stack while its code is new to us. */
#define BYTES_PER_CPU_AND_HZ 4096
#define SAMPLE_RING_MIN_BYTES (2 << 20)
#define SAMPLE_RING_MAX_BYTES (32 << 20)
/* Reading blocked stacks pauses when this is a quarter full. Two of the largest still fit then. */
#define BLOCKED_STACKS_RING_BYTES (512 << 10)
/* Every active thread reports just after the edge of a bucket. */
#define REPORT_BYTES_PER_CPU (64 << 10)
#define REPORT_RING_MIN_BYTES (1 << 20)
/* Past this the rings fill, and BPF counts what it loses. */
#define MAX_SPOOLED_BYTES (128 << 20)
/* A record that took longer was probably preempted, or blocked. */
#define LONGEST_RECORD_NS NS_PER_MS

struct ring {
    int fd; /* -1 if the skeleton owns the map */
    uint32_t size_bytes;
    sd_event_source *source;
    uint64_t *consumed; /* the kernel's count of bytes; that of those produced is a page further */
    struct spool_chunk *chunk; /* that the drain is in */
    /* The rest is under the lock. */
    struct ring_buffer *consumer;
    struct spool spool;
    size_t copy_bytes;
    uint64_t copy_until_ns;
};

struct rings {
    struct collector_bpf *bpf;
    struct rings_handlers handlers;
    uint32_t sample_ring_bytes;
    uint64_t drain_until_ns;
    GMutex lock;
    uint64_t spent_ns[RECORD_TYPES];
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

    g_mutex_init(&rings->lock);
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
    struct ring *ring = data;
    const struct record_header *header = record;

    if (size_bytes < sizeof(*header))
        return 0;
    spool_add(&ring->spool, record, size_bytes);
    return ring->spool.bytes > ring->copy_bytes || header->time_ns > ring->copy_until_ns ? -EAGAIN
                                                                                         : 0;
}

/* Stops after the record that takes the spool past `bytes`, or is later than `until_ns`. */
static void copy_out(struct ring *ring, size_t bytes, uint64_t until_ns)
{
    ring->copy_bytes = bytes;
    ring->copy_until_ns = until_ns;
    ring_buffer__consume(ring->consumer);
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
    void *positions = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

    if (positions == MAP_FAILED)
        return error_from_errno();
    ring->consumed = positions;
    ring->consumer = ring_buffer__new(fd, on_record, ring, NULL);
    if (!ring->consumer)
        return error_from_errno();
    return sd_event_add_io(event, &ring->source, fd, EPOLLIN | EPOLLET, on_readable, rings);
}

static int make_sample_ring(struct rings *rings, uint32_t group, sd_event *event)
{
    struct ring *ring = &rings->all[group];
    int result;

    ring->size_bytes =
        group == BLOCKED_STACKS_RING ? BLOCKED_STACKS_RING_BYTES : rings->sample_ring_bytes;
    ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "samples", 0, 0, ring->size_bytes, NULL);
    if (ring->fd < 0)
        return ring->fd;
    result = bpf_map_update_elem(bpf_map__fd(rings->bpf->maps.sample_rings), &group, &ring->fd, 0);
    return result < 0 ? result : listen_to(rings, ring, ring->fd, event);
}

int rings_connect(struct rings *rings, sd_event *event, struct error *error)
{
    int reports_fd = bpf_map__fd(rings->bpf->maps.report_ring);
    int result = listen_to(rings, &rings->all[rings->groups], reports_fd, event);

    rings->all[rings->groups].size_bytes = bpf_map__max_entries(rings->bpf->maps.report_ring);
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
        struct ring *ring = &rings->all[i];

        sd_event_source_disable_unref(ring->source);
        ring_buffer__free(ring->consumer);
        if (ring->consumed)
            munmap(ring->consumed, 2 * (size_t)getpagesize());
        fd_close(&ring->fd);
        spool_clear(&ring->spool);
        g_free(ring->chunk);
    }
    g_mutex_clear(&rings->lock);
    g_free(rings);
}

static const struct record_header *next_record(struct rings *rings, struct ring *ring,
                                               size_t *size_bytes)
{
    const struct record_header *record = spool_chunk_next(ring->chunk, size_bytes);

    if (record)
        return record;
    g_free(ring->chunk);
    g_mutex_lock(&rings->lock);
    if (!ring->spool.bytes)
        copy_out(ring, SPOOL_CHUNK_BYTES, rings->drain_until_ns);
    ring->chunk = spool_take(&ring->spool);
    g_mutex_unlock(&rings->lock);
    return spool_chunk_next(ring->chunk, size_bytes);
}

static void drain_ring(struct rings *rings, struct ring *ring, int64_t pause_ns)
{
    int64_t now_ns = clock_monotonic_ns();
    const struct record_header *record;
    size_t size_bytes;

    while (!rings->is_paused && (record = next_record(rings, ring, &size_bytes))) {
        int64_t began_ns = now_ns;

        rings->drained++;
        rings->handlers.on_record(record, size_bytes, rings->handlers.data);
        now_ns = clock_monotonic_ns();
        rings->spent_ns[record->type % RECORD_TYPES] += MIN(now_ns - began_ns, LONGEST_RECORD_NS);
        rings->is_paused = now_ns > pause_ns;
        if (record->time_ns > rings->drain_until_ns)
            return;
    }
}

size_t rings_drain(struct rings *rings, int64_t pause_ns)
{
    if (!rings->is_paused || pause_ns == DRAIN_NO_PAUSE) {
        rings->drained = 0;
        rings->drain_until_ns = clock_monotonic_ns();
    }
    rings->is_paused = false;
    for (size_t i = 0; i <= rings->groups; i++)
        drain_ring(rings, &rings->all[i], pause_ns);
    return rings->drained;
}

static bool is_filling(const struct ring *ring)
{
    const uint64_t *produced = (const uint64_t *)((const char *)ring->consumed + getpagesize());

    return __atomic_load_n(produced, __ATOMIC_RELAXED) -
               __atomic_load_n(ring->consumed, __ATOMIC_RELAXED) >
           ring->size_bytes / 3;
}

void rings_rescue(struct rings *rings)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&rings->lock);
    size_t held_bytes = 0;

    for (size_t i = 0; i <= rings->groups; i++)
        held_bytes += rings->all[i].spool.bytes;
    /* Reading blocked stacks pauses by itself. */
    for (size_t i = BLOCKED_STACKS_RING + 1; i <= rings->groups && held_bytes < MAX_SPOOLED_BYTES;
         i++) {
        struct ring *ring = &rings->all[i];

        if (!is_filling(ring))
            continue;
        held_bytes -= ring->spool.bytes;
        copy_out(ring, MAX_SPOOLED_BYTES - held_bytes, clock_monotonic_ns());
        held_bytes += ring->spool.bytes;
    }
}

const uint64_t *rings_spent_ns(const struct rings *rings)
{
    return rings->spent_ns;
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
