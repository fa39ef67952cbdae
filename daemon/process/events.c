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
    /* Past this the rings fill, and the kernel reports a loss. */
    MAX_RESCUED_BYTES = 32 << 20,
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
    GByteArray *spare; /* an empty array to take the place of `unhandled`; or NULL */
    GMutex lock;       /* of the rest */
    GArray *rings;
    GByteArray *unhandled;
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

/* Returns the record's text, or NULL if the record is of no interest. */
static const char *parse(const struct perf_event_header *header, struct process_event *out)
{
    const void *body = header + 1;
    const struct task_record *task = body;
    const struct comm_record *comm = body;
    const struct mmap2_record *map = body;

    switch (header->type) {
    case PERF_RECORD_MMAP2:
        *out = (struct process_event){PROCESS_MAPPED, .pid = map->pid, .tid = map->tid};
        out->mapping = (struct procfs_mapping){
            .start = map->start,
            .end = map->start + map->length_bytes,
            .file_offset = map->file_offset,
            .device = makedev(map->major, map->minor),
            .inode = map->inode,
        };
        return map->path;
    case PERF_RECORD_FORK:
        *out = (struct process_event){PROCESS_FORKED, .pid = task->pid, .tid = task->tid,
                                      .parent_pid = task->parent_pid};
        return task->pid == task->tid ? "" : NULL;
    case PERF_RECORD_EXIT:
        *out = (struct process_event){PROCESS_THREAD_EXITED, .pid = task->pid, .tid = task->tid};
        return "";
    case PERF_RECORD_COMM:
        *out = (struct process_event){header->misc & PERF_RECORD_MISC_COMM_EXEC ? PROCESS_EXECED
                                                                                : PROCESS_RENAMED,
                                      .pid = comm->pid, .tid = comm->tid};
        return out->type == PROCESS_EXECED || comm->pid == comm->tid ? comm->name : NULL;
    case PERF_RECORD_LOST:
        *out = (struct process_event){PROCESS_EVENTS_LOST};
        return "";
    default:
        return NULL;
    }
}

/* Events lie end to end in an array, because a block of memory for each costs more than handling
 * it. */
static size_t event_bytes(const char *text)
{
    return sizeof(struct process_event) + (strlen(text) + 8) / 8 * 8;
}

static void append_event(GByteArray *list, const struct process_event *event, const char *text)
{
    guint at = list->len;

    g_byte_array_set_size(list, at + event_bytes(text));
    memcpy(list->data + at, event, sizeof(*event));
    g_stpcpy((char *)list->data + at + offsetof(struct process_event, text), text);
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

        struct process_event event;
        const char *text = parse(header, &event);

        if (text) {
            /* sample_id_all ends every record with its time. */
            memcpy(&event.time_ns, (const uint8_t *)header + size_bytes - 8, 8);
            append_event(events->unhandled, &event, text);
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

/* Reads the rings, and returns all events that have not been handled. */
static GByteArray *take_events(struct process_events *events)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);
    GByteArray *taken = events->unhandled;

    for (guint i = 0; i < events->rings->len; i++)
        read_ring(events, g_array_index(events->rings, struct perf_ring, i).page);
    events->unhandled = g_steal_pointer(&events->spare) ?: g_byte_array_new();
    return taken;
}

uint64_t process_events_read(struct process_events *events)
{
    uint64_t now_ns = clock_monotonic_ns();
    GByteArray *list = take_events(events);
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(list->len / sizeof(struct process_event));

    for (guint at = 0; at < list->len;) {
        struct process_event *event = (void *)(list->data + at);

        g_ptr_array_add(order, event);
        at += event_bytes(event->text);
    }
    g_ptr_array_sort(order, compare_times);
    for (guint i = 0; i < order->len; i++) {
        struct process_event *event = order->pdata[i];

        event->mapping.path = event->text;
        if (event->time_ns > now_ns) {
            /* Its cause may be on a CPU whose ring had already been read. */
            g_mutex_lock(&events->lock);
            append_event(events->unhandled, event, event->text);
            g_mutex_unlock(&events->lock);
        } else if (event->pid || event->type == PROCESS_EVENTS_LOST) {
            /* A task outside our PID namespace has the ID 0. */
            events->handle(event, events->data);
        }
    }
    if (list->len > WANTED_RING_BYTES)
        g_byte_array_unref(list);
    else
        events->spare = g_byte_array_set_size(list, 0);
    return now_ns;
}

void process_events_rescue(struct process_events *events)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&events->lock);

    for (guint i = 0; i < events->rings->len && events->unhandled->len < MAX_RESCUED_BYTES; i++) {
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
        .unhandled = g_byte_array_new(),
        .record = g_byte_array_new(),
    };
    g_mutex_init(&events->lock);
    g_array_set_clear_func(events->rings, close_ring);
    return events;
}

void process_events_free(struct process_events *events)
{
    g_array_unref(events->rings);
    g_byte_array_unref(events->unhandled);
    g_clear_pointer(&events->spare, g_byte_array_unref);
    g_mutex_clear(&events->lock);
    g_byte_array_unref(events->record);
    g_free(events);
}
