/* Starts symbol workers, sends them jobs, and replaces those that die or stall. A lane is one queue
 * and its worker. It has one request in flight, so a death or a stall can be blamed on that
 * request. */
#include "symbols/workers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/fd_passing.h"
#include "base/log.h"
#include "symbols/counters.h"

enum {
    LANE_QUICK,
    LANE_LARGE,
    LANE_COUNT
};
enum {
    LARGE_BYTES = 32 * 1024 * 1024,
    MAX_FAILED_STARTS = 3
};

#define HELD_UP_NS (2 * NS_PER_SECOND)
#define START_PAUSE_NS (30 * NS_PER_SECOND)

struct lane {
    struct workers *workers;
    struct child child;
    sd_event_source *timer;
    GQueue waiting;
    GQueue held; /* jobs that can wait */
    struct worker_job *current;
    bool asks_names; /* any other request is made once for each file */
    int64_t sent_ns;
    int64_t counted_ns; /* of its workers' CPU time */
    int64_t paused_until_ns;
    unsigned failed_starts;
    bool greeted; /* the worker has entered its sandbox */
    bool used;    /* it has served an earlier request */
};

struct workers {
    struct workers_options options;
    sd_event_source *dispatcher;
    struct lane lanes[LANE_COUNT];
};

struct release_job {
    struct worker_job job;
    struct lane *lane;
    uint64_t key;
};

static void wake(struct workers *workers)
{
    sd_event_source_set_enabled(workers->dispatcher, SD_EVENT_ONESHOT);
}

static void enqueue(struct lane *lane, struct worker_job *job)
{
    job->link = (GList){.data = job};
    g_queue_push_tail_link(job->can_wait ? &lane->held : &lane->waiting, &job->link);
    if (!job->can_wait)
        wake(lane->workers);
}

static void set_timer(struct lane *lane, uint64_t delay_ns)
{
    sd_event_source_set_time(lane->timer, (clock_monotonic_ns() + delay_ns) / NS_PER_US);
    sd_event_source_set_enabled(lane->timer, SD_EVENT_ONESHOT);
}

static void count_cpu_time(struct lane *lane, bool is_first_read)
{
    uint64_t *counters = lane->workers->options.counters;
    int64_t spent_ns = cpu_meter_read(&lane->child.meter) - lane->counted_ns;

    lane->counted_ns += spent_ns;
    counters[COUNT_WORKER_NS] += spent_ns;
    counters[COUNT_FIRST_READ_NS] += is_first_read ? spent_ns : 0;
}

static void finish(struct lane *lane, struct worker_reply reply)
{
    struct worker_job *job = g_steal_pointer(&lane->current);

    sd_event_source_set_enabled(lane->timer, SD_EVENT_OFF);
    job->type->complete(job, &reply);
    wake(lane->workers);
}

static void retry(struct lane *lane)
{
    sd_event_source_set_enabled(lane->timer, SD_EVENT_OFF);
    g_queue_push_head_link(&lane->waiting, &g_steal_pointer(&lane->current)->link);
    wake(lane->workers);
}

static void note_failed_start(struct lane *lane, const char *cause)
{
    if (++lane->failed_starts < MAX_FAILED_STARTS)
        return;
    lane->paused_until_ns = clock_monotonic_ns() + START_PAUSE_NS;
    if (lane->failed_starts == MAX_FAILED_STARTS)
        log_warning("cannot start the file reader (%s); frames stay unnamed until it can", cause);
}

/* An old worker may have run out of memory through what it had cached, so its request is tried
 * again in a new one. Only a death there, or a stall, is blamed on the request. */
static void lose_worker(struct lane *lane, bool stalled)
{
    lane->workers->options.counters[stalled ? COUNT_WORKER_STALLS : COUNT_WORKER_DEATHS]++;
    count_cpu_time(lane, true);
    child_end(&lane->child);
    if (!lane->greeted)
        note_failed_start(lane, "it stopped before it was ready");
    if (lane->current && lane->greeted && (stalled || !lane->used))
        finish(lane, (struct worker_reply){.status = -EPIPE, .was_fatal = true});
    else if (lane->current)
        retry(lane);
}

static int map_body(int fd, struct cursor *out)
{
    const int needed = F_SEAL_SHRINK | F_SEAL_WRITE;
    const int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;

    if (seals < 0 || (seals & needed) != needed || fstat(fd, &status) < 0 ||
        status.st_size > PROTOCOL_MAX_REPLY_BYTES)
        return -EBADMSG;

    const void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (bytes == MAP_FAILED)
        return error_from_errno();
    *out = cursor_over(bytes, status.st_size);
    return 0;
}

static void take_reply(struct lane *lane, const struct reply_header *header, int body_fd)
{
    struct worker_reply reply = {.status = header->status == 0 ? 0 : -EIO, .flags = header->flags};
    struct worker_job *job = lane->current;
    const bool was_parsed = header->flags & REPLY_PARSED;

    if (reply.status == 0 && body_fd >= 0)
        reply.status = map_body(body_fd, &reply.body);
    count_cpu_time(lane, !lane->asks_names || !lane->used || (was_parsed && !job->was_parsed));
    job->was_parsed |= was_parsed;
    lane->used = true;
    finish(lane, reply);
    if (reply.body.data)
        munmap((void *)reply.body.data, reply.body.size);
}

/* A stack that waits for held jobs usually needs most of them, so progress is reported only after
 * the last. */
static bool is_amid_batch(const struct lane *lane)
{
    const struct worker_job *next = lane->waiting.head ? lane->waiting.head->data : NULL;

    return lane->current->can_wait && next && next->can_wait;
}

static int on_socket(sd_event_source *source, int socket_fd, uint32_t events, void *data)
{
    struct lane *lane = data;
    struct reply_header header;
    AUTO_FD body_fd = -1;
    const ssize_t length =
        fd_passing_receive(socket_fd, &header, sizeof(header), &body_fd, MSG_DONTWAIT);

    if (length == -EAGAIN)
        return 0;
    if (length != sizeof(header) || (lane->greeted && !lane->current)) {
        lose_worker(lane, false);
    } else if (lane->greeted) {
        const bool is_quiet = is_amid_batch(lane);

        take_reply(lane, &header, body_fd);
        if (is_quiet)
            return 0;
    } else {
        lane->greeted = true;
        lane->failed_starts = 0;
        return 0;
    }
    lane->workers->options.on_progress(lane->workers->options.data);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t now_us, void *data)
{
    struct lane *lane = data;
    const struct workers_options *options = &lane->workers->options;
    const uint64_t waited_ns = clock_monotonic_ns() - lane->sent_ns;

    if (waited_ns < options->stall_ns) {
        set_timer(lane, options->stall_ns - waited_ns);
        wake(lane->workers);
    } else {
        lose_worker(lane, true);
    }
    options->on_progress(options->data);
    return 0;
}

static int start_worker(struct lane *lane)
{
    const struct workers_options *options = &lane->workers->options;
    char *const environment[] = {"G_SLICE=always-malloc", NULL};
    const struct child_launch launch = {WORKER_COMMAND, NULL, environment, on_socket, lane};

    if (clock_monotonic_ns() < lane->paused_until_ns)
        return -EAGAIN;

    const int result = child_start(sd_event_source_get_event(lane->timer), options->program,
                                   &launch, &lane->child);

    lane->greeted = lane->used = false;
    if (result < 0)
        note_failed_start(lane, strerror(-result));
    else
        options->counters[COUNT_WORKER_STARTS]++;
    return result;
}

static int send_request(struct lane *lane, struct worker_request *request)
{
    const int socket_fd = sd_event_source_get_io_fd(lane->child.socket);

    g_byte_array_prepend(request->body, (guint8 *)&request->header, sizeof(request->header));

    int result =
        fd_passing_send(socket_fd, request->body->data, request->body->len, -1, MSG_DONTWAIT);

    for (size_t i = 0; result == 0 && i < request->header.fd_count; i++)
        result = fd_passing_send(socket_fd, "", 1, request->fds[i], MSG_DONTWAIT);
    return result;
}

/* Returns whether the job completed at once. */
static bool begin(struct lane *lane, struct worker_job *job)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    struct worker_request request = {.body = body};
    int result = job->type->prepare(job, &request) ? 0 : -ECANCELED;

    lane->current = job;
    if (result == 0 && !lane->child.socket)
        result = start_worker(lane);
    if (result < 0) {
        finish(lane, (struct worker_reply){.status = result});
        return true;
    }
    lane->asks_names = request.header.type == REQUEST_NAME ||
                       request.header.type == REQUEST_NAME_KERNEL ||
                       request.header.type == REQUEST_NAME_JIT;
    lane->sent_ns = clock_monotonic_ns();
    set_timer(lane, MIN((uint64_t)HELD_UP_NS, lane->workers->options.stall_ns));
    if (send_request(lane, &request) < 0)
        lose_worker(lane, false);
    return !lane->current;
}

static bool prepare_release(struct worker_job *job, struct worker_request *request)
{
    const struct release_job *release = (struct release_job *)job;

    request->header = (struct request_header){.type = REQUEST_RELEASE, .key = release->key};
    return release->lane->child.socket != NULL;
}

static void complete_release(struct worker_job *job, struct worker_reply *reply)
{
    g_free(job);
}

static const struct job_type release_type = {prepare_release, complete_release};

static struct worker_job *next_job(struct workers *workers, struct lane *lane)
{
    struct lane *quick = &workers->lanes[LANE_QUICK];

    if (lane->waiting.head)
        return g_queue_pop_head_link(&lane->waiting)->data;
    if (!quick->current || clock_monotonic_ns() - quick->sent_ns < HELD_UP_NS)
        return NULL;
    for (GList *link = quick->waiting.head; link; link = link->next) {
        if (((struct worker_job *)link->data)->type != &release_type) {
            g_queue_unlink(&quick->waiting, link);
            return link->data;
        }
    }
    return NULL;
}

static int dispatch(sd_event_source *source, void *data)
{
    struct workers *workers = data;
    bool completed = false;
    struct worker_job *job;

    for (struct lane *lane = workers->lanes; lane < workers->lanes + LANE_COUNT; lane++)
        while (!lane->current && (job = next_job(workers, lane)))
            completed |= begin(lane, job);
    if (completed)
        workers->options.on_progress(workers->options.data);
    return 0;
}

int workers_new(sd_event *event, const struct workers_options *options, struct workers **out)
{
    struct workers *workers = g_new0(struct workers, 1);
    int result = sd_event_add_defer(event, &workers->dispatcher, dispatch, workers);

    workers->options = *options;
    for (struct lane *lane = workers->lanes; lane < workers->lanes + LANE_COUNT; lane++) {
        lane->workers = workers;
        if (result >= 0)
            result = sd_event_add_time(event, &lane->timer, CLOCK_MONOTONIC, UINT64_MAX, 0,
                                       on_timer, lane);
    }
    if (result < 0) {
        workers_free(workers);
        return result;
    }
    *out = workers;
    return 0;
}

void workers_free(struct workers *workers)
{
    for (struct lane *lane = workers->lanes; lane < workers->lanes + LANE_COUNT; lane++) {
        child_end(&lane->child);
        if (lane->current)
            retry(lane);
    }
    /* A job that completes may submit another, to either lane. */
    for (size_t i = 0; i < LANE_COUNT;) {
        GList *link = g_queue_pop_head_link(&workers->lanes[i].waiting)
                          ?: g_queue_pop_head_link(&workers->lanes[i].held);
        struct worker_job *job = link ? link->data : NULL;

        if (job)
            job->type->complete(job, &(struct worker_reply){.status = -ESHUTDOWN});
        i = job ? 0 : i + 1;
    }
    for (size_t i = 0; i < LANE_COUNT; i++)
        sd_event_source_disable_unref(workers->lanes[i].timer);
    sd_event_source_disable_unref(workers->dispatcher);
    g_free(workers);
}

void workers_submit(struct workers *workers, struct worker_job *job, uint64_t weight_bytes)
{
    enqueue(&workers->lanes[job->is_light || weight_bytes < LARGE_BYTES ? LANE_QUICK : LANE_LARGE],
            job);
}

void workers_hurry(struct workers *workers)
{
    for (struct lane *lane = workers->lanes; lane < workers->lanes + LANE_COUNT; lane++) {
        while (lane->held.head) {
            g_queue_push_tail_link(&lane->waiting, g_queue_pop_head_link(&lane->held));
            wake(workers);
        }
    }
}

void workers_release(struct workers *workers, uint64_t key)
{
    for (struct lane *lane = workers->lanes; lane < workers->lanes + LANE_COUNT; lane++) {
        if (!lane->child.socket)
            continue;

        struct release_job *release = g_new(struct release_job, 1);

        *release = (struct release_job){{&release_type}, lane, key};
        enqueue(lane, &release->job);
    }
}
