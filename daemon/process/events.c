/* Reads process events from a perf ring on each CPU, and sorts them by time. libbpf's perf_buffer
 * needs a BPF map, so the rings are read directly. */
#include "process/events.h"

#include <bpf/libbpf.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    WANTED_RING_BYTES = 256 * 1024,
    /* About 200 bytes each. Past this the rings fill, and the kernel reports a loss. */
    MAX_RESCUED_EVENTS = 1 << 18,
};

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page;
    size_t mapped_bytes;
    sd_event_source *source;
};

struct process_events {
    sd_event *loop;
    process_event_fn *handle;
    void *data;
    size_t ring_bytes; /* when they were last opened */
    GPtrArray *queue;  /* read, and not handled yet */
    GMutex lock;       /* of the rest */
    GArray *rings;
    GPtrArray *fresh; /* read, and not queued yet */
    GByteArray *record;
};

struct task_record {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t tid;
    uint32_t parent_tid;
};

struct comm_record {
    uint32_t pid;
    uint32_t tid;
    char name[];
};

struct mmap2_record {
    uint32_t pid;
    uint32_t tid;
    uint64_t start;
    uint64_t length_bytes;
    uint64_t file_offset;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t inode_generation;
    uint32_t protection;
    uint32_t flags;
    char path[];
};

static struct process_event *event_new(enum process_event_type type, uint32_t pid, uint32_t tid,
                                       const char *text)
{
    struct process_event *event = g_malloc(sizeof(*event) + strlen(text) + 1);

    *event = (struct process_event){.type = type, .pid = pid, .tid = tid};
    g_stpcpy(event->text, text);
    return event;
}

static struct process_event *parse_mapping(const struct mmap2_record *record)
{
    struct process_event *event = event_new(PROCESS_MAPPED, record->pid, record->tid, record->path);

    event->mapping = (struct procfs_mapping){
        .start = record->start,
        .end = record->start + record->length_bytes,
        .file_offset = record->file_offset,
        .device = makedev(record->major, record->minor),
        .inode = record->inode,
        .path = event->text,
    };
    return event;
}

static struct process_event *parse_fork(const struct task_record *record)
{
    if (record->pid != record->tid)
        return NULL;

    struct process_event *event = event_new(PROCESS_FORKED, record->pid, record->tid, "");

    event->parent_pid = record->parent_pid;
    return event;
}

/* Returns NULL for a record of no interest. */
static struct process_event *parse(const struct perf_event_header *header)
{
    const void *body = header + 1;
    const struct task_record *task = body;
    const struct comm_record *comm = body;

    switch (header->type) {
    case PERF_RECORD_MMAP2:
        return parse_mapping(body);
    case PERF_RECORD_FORK:
        return parse_fork(task);
    case PERF_RECORD_EXIT:
        return event_new(PROCESS_THREAD_EXITED, task->pid, task->tid, "");
    case PERF_RECORD_COMM:
        if (header->misc & PERF_RECORD_MISC_COMM_EXEC)
            return event_new(PROCESS_EXECED, comm->pid, comm->tid, comm->name);
        return comm->pid == comm->tid ? event_new(PROCESS_RENAMED, comm->pid, comm->tid, comm->name)
                                      : NULL;
    case PERF_RECORD_LOST:
        return event_new(PROCESS_EVENTS_LOST, 0, 0, "");
    default:
        return NULL;
    }
}

static void read_ring(struct process_events *events, struct perf_event_mmap_page *page)
{
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

    for (uint64_t tail = page->data_tail; tail < head;) {
        size_t at = tail % page->data_size;
        const struct perf_event_header *header = (const void *)(data + at);
        size_t size_bytes = header->size;

        if (at + size_bytes > page->data_size) {
            g_byte_array_set_size(events->record, 0);
            g_byte_array_append(events->record, data + at, page->data_size - at);
            g_byte_array_append(events->record, data, at + size_bytes - page->data_size);
            header = (const void *)events->record->data;
        }

        struct process_event *event = parse(header);

        if (event) {
            /* sample_id_all ends every record with its time. */
            memcpy(&event->time_ns, (const uint8_t *)header + size_bytes - 8, 8);
            g_ptr_array_add(events->fresh, event);
        }
        tail += size_bytes;
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

static int compare_times(const void *left, const void *right)
{
    uint64_t left_ns = (*(struct process_event *const *)left)->time_ns;
    uint64_t right_ns = (*(struct process_event *const *)right)->time_ns;

    return (left_ns > right_ns) - (left_ns < right_ns);
}

uint64_t process_events_read(struct process_events *events)
{
    /* Events after this time stay queued: their cause may be on a CPU whose ring has already been
     * read. */
    uint64_t now_ns = clock_monotonic_ns();
    guint count = 0;

    g_mutex_lock(&events->lock);
    for (guint i = 0; i < events->rings->len; i++)
        read_ring(events, g_array_index(events->rings, struct perf_ring, i).page);
    g_ptr_array_extend(events->queue, events->fresh, NULL, NULL);
    g_ptr_array_set_size(events->fresh, 0);
    g_mutex_unlock(&events->lock);
    g_ptr_array_sort(events->queue, compare_times);
    for (; count < events->queue->len; count++) {
        const struct process_event *event = events->queue->pdata[count];

        if (event->time_ns > now_ns)
            break;
        /* A task outside our PID namespace has the ID 0. */
        if (event->pid || event->type == PROCESS_EVENTS_LOST)
            events->handle(event, events->data);
    }
    g_ptr_array_remove_range(events->queue, 0, count);
    return now_ns;
}

void process_events_rescue(struct process_events *events)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);

    for (guint i = 0; i < events->rings->len && events->fresh->len < MAX_RESCUED_EVENTS; i++) {
        struct perf_event_mmap_page *page = g_array_index(events->rings, struct perf_ring, i).page;

        if (__atomic_load_n(&page->data_head, __ATOMIC_RELAXED) - page->data_tail >
            page->data_size / 4)
            read_ring(events, page);
    }
}

static int on_readable(sd_event_source *source, int fd, uint32_t ready, void *data)
{
    process_events_read(data);
    return 0;
}

static void close_ring(void *data)
{
    struct perf_ring *ring = data;

    sd_event_source_disable_unref(ring->source);
    munmap(ring->page, ring->mapped_bytes);
    close(ring->fd);
}

/* Returns -EDQUOT if the ring does not fit in the locked memory that is allowed. */
static int open_ring(struct process_events *events, int cpu, size_t size_bytes)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = size_bytes / 2,
    };
    AUTO_FD fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0)
        return error_from_errno();

    struct perf_ring ring = {.mapped_bytes = (size_t)getpagesize() + size_bytes};

    ring.page = mmap(NULL, ring.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring.page == MAP_FAILED)
        return errno == EPERM ? -EDQUOT : error_from_errno();
    ring.fd = g_steal_fd(&fd);

    int result = sd_event_add_io(events->loop, &ring.source, ring.fd, EPOLLIN, on_readable, events);

    g_array_append_val(events->rings, ring);
    return MIN(result, 0);
}

static int open_rings(struct process_events *events, size_t size_bytes, struct error *error)
{
    g_array_set_size(events->rings, 0);
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        int result = open_ring(events, cpu, size_bytes);

        if (result == -EDQUOT)
            return error_set(error, result,
                             "too little locked memory is allowed to follow processes; grant "
                             "CAP_IPC_LOCK, or raise `ulimit -l`");
        if (result < 0 && result != -ENODEV)
            return error_set(error, result,
                             "cannot follow processes through perf events on CPU %d: %s; "
                             "run `pilotlight doctor`",
                             cpu, g_strerror(-result));
    }
    return 0;
}

/* All of a user's perf rings share one allowance, which others may have used up. Past it they count
 * against RLIMIT_MEMLOCK, unless we have CAP_IPC_LOCK, so they are halved until they fit. */
int process_events_follow(struct process_events *events, bool following, struct error *error)
{
    size_t size_bytes = WANTED_RING_BYTES;
    int result;

    process_events_read(events);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);

    g_array_set_size(events->rings, 0);
    if (!following)
        return 0;
    while ((result = open_rings(events, size_bytes, error)) == -EDQUOT &&
           size_bytes > (size_t)getpagesize())
        size_bytes /= 2;
    if (result == 0 && size_bytes < events->ring_bytes)
        log_warning("locked memory is short, so each CPU has %zu KiB for process events, and a "
                    "burst may lose some; grant CAP_IPC_LOCK, or raise `ulimit -l`",
                    size_bytes >> 10);
    events->ring_bytes = size_bytes;
    return result;
}

struct process_events *process_events_new(sd_event *loop, process_event_fn *handle, void *data)
{
    struct process_events *events = g_new(struct process_events, 1);

    *events = (struct process_events){
        .loop = loop,
        .handle = handle,
        .data = data,
        .rings = g_array_new(FALSE, FALSE, sizeof(struct perf_ring)),
        .ring_bytes = WANTED_RING_BYTES,
        .queue = g_ptr_array_new_with_free_func(g_free),
        .fresh = g_ptr_array_new(),
        .record = g_byte_array_new(),
    };
    g_mutex_init(&events->lock);
    g_array_set_clear_func(events->rings, close_ring);
    return events;
}

void process_events_free(struct process_events *events)
{
    g_array_unref(events->rings);
    g_ptr_array_extend_and_steal(events->queue, events->fresh);
    g_ptr_array_unref(events->queue);
    g_mutex_clear(&events->lock);
    g_byte_array_unref(events->record);
    g_free(events);
}
