/* A record source, a process source and a clock that answer from a recording, and a loop in the
 * place of the collector's timer. */
#include "replay.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#define REPLAY_OF(pointer, member)                                                                 \
    ((struct replay *)((char *)(pointer)-offsetof(struct replay, member)))
#define WORKER_PATIENCE_NS (120 * NS_PER_SECOND)

static int64_t read_clock(const struct clock *clock, clockid_t id)
{
    const struct replay *replay = REPLAY_OF(clock, clock);

    if (id == CLOCK_REALTIME)
        return timebase_time(&replay->timebase, replay->now_ns);
    return id == CLOCK_MONOTONIC || id == CLOCK_BOOTTIME ? (int64_t)replay->now_ns : 0;
}

static bool next_is(const struct replay *replay, enum entry_type type)
{
    return replay->next && replay->next->type == type;
}

/* Returns the next entry, and moves the clock to its time. */
static const struct entry *take(struct replay *replay)
{
    const struct entry *entry = replay->next;

    replay->now_ns = MAX(replay->now_ns, entry->time_ns);
    do
        replay->next = recording_next(replay->recording, replay->next);
    while (replay->next && replay->next->type < ENTRY_RECORD);
    return entry;
}

/* ---- The record source ---- */

static bool meets_full_ring(const struct replay *replay, const struct entry *entry)
{
    const struct replay_faults *faults = &replay->faults;
    uint32_t type = ((const struct record_header *)entry->body)->type;
    uint64_t passed_ns = entry->time_ns - replay->start_ns;

    return faults->full_for & 1U << type && passed_ns >= faults->full.first_ns &&
           passed_ns <= faults->full.last_ns;
}

static void write_to_ring(struct replay *replay, const struct entry *entry)
{
    if (!meets_full_ring(replay, entry))
        g_queue_push_tail(&replay->ring, (void *)entry);
}

static size_t drain(struct record_source *source, int64_t pause_ns)
{
    struct replay *replay = REPLAY_OF(source, records);
    bool may_pause = pause_ns != DRAIN_NO_PAUSE;
    size_t limit = may_pause ? replay->faults.records_per_slice ?: SIZE_MAX : SIZE_MAX;
    size_t count = 0;

    while (next_is(replay, ENTRY_RECORD))
        write_to_ring(replay, take(replay));
    if (next_is(replay, ENTRY_DRAINED))
        take(replay);
    if (may_pause && replay->faults.drains_only_for_polls)
        return 0;
    for (; count < limit && replay->ring.length; count++) {
        const struct entry *entry = g_queue_pop_head(&replay->ring);

        source->on_record((const void *)entry->body, entry->size_bytes, source->data);
    }
    replay->is_paused = replay->ring.length > 0;
    return count;
}

static bool drain_is_paused(struct record_source *source)
{
    return REPLAY_OF(source, records)->is_paused;
}

static GByteArray *poll_threads(struct record_source *source, struct thread_poll_orders *orders)
{
    struct replay *replay = REPLAY_OF(source, records);
    GByteArray *reports = g_byte_array_new();

    if (!next_is(replay, ENTRY_POLL)) {
        replay->is_out_of_step = true;
        return reports;
    }

    const struct entry *entry = take(replay);

    orders->stacks_due = ((const struct thread_poll_orders *)entry->body)->stacks_due;
    return g_byte_array_append(reports, entry->body + sizeof(*orders),
                               entry->size_bytes - sizeof(*orders));
}

static uint64_t request_blocked_stacks(struct record_source *source,
                                       const struct thread_poll_orders *orders)
{
    return ++REPLAY_OF(source, records)->last_ticket;
}

static void note_blocked_stacks(struct replay *replay)
{
    uint64_t ticket = *(const uint64_t *)take(replay)->body;

    replay->done_ticket = MAX(replay->done_ticket, ticket);
}

static bool has_blocked_stacks(struct record_source *source, uint64_t ticket)
{
    struct replay *replay = REPLAY_OF(source, records);

    if (next_is(replay, ENTRY_BLOCKED_STACKS))
        note_blocked_stacks(replay);
    return replay->done_ticket >= ticket;
}

/* The kernel counts a loss when it happens, which is before the drain that would have seen it. */
static void read_counters(struct record_source *source, uint64_t counters[COUNTERS])
{
    static const enum counter losses[RECORD_TYPES] = {
        [RECORD_CPU] = LOST_CPU_SAMPLES,        [RECORD_WAIT] = LOST_WAIT_SAMPLES,
        [RECORD_WAITING] = LOST_BLOCKED_STACKS, [RECORD_WAKER] = LOST_WAKER_SAMPLES,
        [RECORD_FAULT] = LOST_FAULT_SAMPLES,    [RECORD_THREAD] = LOST_THREAD_REPORTS,
    };
    struct replay *replay = REPLAY_OF(source, records);
    const struct entry *entry = NULL;

    memset(counters, 0, sizeof(uint64_t[COUNTERS]));
    while (replay->faults.full_for && (entry = recording_next(replay->recording, entry))) {
        if (entry->type != ENTRY_RECORD || entry->time_ns > replay->now_ns ||
            !meets_full_ring(replay, entry))
            continue;
        enum counter counter = losses[((const struct record_header *)entry->body)->type];
        uint64_t number = loss_slot_number(entry->time_ns,
                                           replay->timebase.offset_ns % replay->timebase.bucket_ns);

        counters[counter]++;
        if (entry->time_ns > replay->slots_filled_ns)
            replay->loss_slots[number % LOSS_SLOTS].counts[counter - FIRST_LOSS]++;
    }
    replay->slots_filled_ns = replay->now_ns;
}

/* ---- The process source. The events tell everything, so /proc is empty. ---- */

static int follow(struct process_source *source, bool following, struct error *error)
{
    return 0;
}

static uint64_t read_events(struct process_source *source)
{
    struct replay *replay = REPLAY_OF(source, processes);

    for (const struct entry *entry; (entry = replay->next_event);
         replay->next_event = recording_next(replay->recording, entry)) {
        if (entry->type != ENTRY_PROCESS_EVENT)
            continue;
        if (entry->time_ns > replay->now_ns)
            break;

        g_autofree struct process_event *event = g_memdup2(entry->body, entry->size_bytes);

        event->mapping.path = event->text;
        source->on_event(event, source->data);
    }
    return replay->now_ns;
}

static const struct cgroup_names *no_labels(struct process_source *source, uint64_t cgroup_id)
{
    return NULL;
}

static int open_program(struct process_source *source, const struct image *image,
                        const struct mapping *mapping)
{
    return open(REPLAY_OF(source, processes)->program_path, O_RDONLY | O_CLOEXEC);
}

static int no_root(const struct image *image, const struct mapping *mapping)
{
    return -ESRCH;
}

static bool never_exists(pid_t pid)
{
    return false;
}

static bool no_stat(pid_t pid, struct procfs_stat *out)
{
    return false;
}

static char *no_text(pid_t pid)
{
    return NULL;
}

static int no_mappings(pid_t pid, procfs_mapping_fn *visit, void *data)
{
    return -ESRCH;
}

/* ---- The loop ---- */

static char *unpack_file(const struct replay *replay, enum entry_type type, const char *name)
{
    char *path = g_build_filename(replay->directory, name, NULL);
    const struct entry *entry = NULL;

    while ((entry = recording_next(replay->recording, entry)))
        if (entry->type == type)
            g_file_set_contents_full(path, (const char *)entry->body, entry->size_bytes,
                                     G_FILE_SET_CONTENTS_NONE, 0644, NULL);
    return path;
}

static int open_collector(struct replay *replay, const struct recorded_settings *settings,
                          struct error *error)
{
    const struct store_options store = {replay->store_path, (int64_t)settings->bucket_ns,
                                        .clock = &replay->clock};
    const struct symbolizer_options symbols = {.kallsyms_path = replay->kallsyms_path};
    int result = sd_event_new(&replay->event);

    if (result < 0)
        return error_set(error, result, "cannot make an event loop");
    result = store_writer_open(&store, &replay->writer, error);
    result = result ?: symbolizer_new(replay->event, &symbols, &replay->symbolizer, error);
    result =
        result
            ?: ingest_open(&replay->ingest,
                           &(struct ingest_options){
                               .collector = &(struct collector_options){.disabled = PART_ALLOC},
                               .event = replay->event,
                               .symbolizer = replay->symbolizer,
                               .writer = replay->writer,
                               .timebase = &replay->timebase,
                               .records = &replay->records,
                               .processes = &replay->processes,
                           },
                           error);
    if (result < 0)
        return result;
    replay->flusher = flusher_new(&replay->ingest, &replay->timebase);
    store_writer_start(replay->writer, timebase_time(&replay->timebase, replay->now_ns),
                       settings->hz);
    flusher_begin_run(replay->flusher, replay->now_ns);
    replay->is_running = true;
    return 0;
}

int replay_open(GBytes *recording, struct replay_faults faults, struct replay **out,
                struct error *error)
{
    struct replay *replay = *out = g_new(struct replay, 1);

    *replay = (struct replay){
        .records = {.has_wakers = true,
                    .drain = drain,
                    .drain_is_paused = drain_is_paused,
                    .poll_threads = poll_threads,
                    .request_blocked_stacks = request_blocked_stacks,
                    .has_blocked_stacks = has_blocked_stacks,
                    .read_counters = read_counters,
                    .loss_slots = replay->loss_slots},
        .processes = {.clock = &replay->clock,
                      .follow = follow,
                      .read_events = read_events,
                      .cgroup_names = no_labels,
                      .open_file = open_program,
                      .open_root = no_root,
                      .exists = never_exists,
                      .stat = no_stat,
                      .read_exe = no_text,
                      .read_cgroups = no_text,
                      .code_mappings = no_mappings},
        .clock = {read_clock},
        .faults = faults,
        .recording = g_bytes_ref(recording),
        .next = recording_next(recording, NULL),
        .next_event = recording_next(recording, NULL),
        .directory = g_dir_make_tmp("replay-XXXXXX", NULL),
    };

    const struct recorded_settings *settings = (const void *)take(replay)->body;

    replay->start_ns = replay->now_ns = replay->next->time_ns;
    replay->timebase = (struct timebase){.bucket_ns = settings->bucket_ns,
                                         .offset_ns = settings->offset_ns,
                                         .clock = &replay->clock};
    replay->store_path = g_build_filename(replay->directory, "profiles.db", NULL);
    replay->program_path = unpack_file(replay, ENTRY_PROGRAM, "program");
    replay->kallsyms_path = unpack_file(replay, ENTRY_KALLSYMS, "kallsyms");
    return open_collector(replay, settings, error);
}

/* The recording's clock stands still meanwhile, so the speed of this host changes no result. */
static int await_names(struct replay *replay, struct error *error)
{
    struct resolver *resolver = replay->ingest.samples.resolver;
    int64_t deadline_ns = clock_monotonic_ns() + WORKER_PATIENCE_NS;

    while (replay->now_ns - replay->start_ns >= replay->faults.worker_silent_until_ns &&
           resolver_oldest_pending_ns(resolver) != UINT64_MAX) {
        if (clock_monotonic_ns() > deadline_ns)
            return error_set(error, -ETIMEDOUT, "the symbol worker does not answer");
        resolver_ask_now(resolver);
        sd_event_run(replay->event, G_USEC_PER_SEC / 10);
    }
    return 0;
}

/* A poll that no flush asked for: the collector changed the scope, or ended the run. */
static void repeat_poll(struct replay *replay)
{
    const struct thread_poll_orders *orders = (const void *)replay->next->body;

    replay->now_ns = MAX(replay->now_ns, orders->time_ns);
    if (orders->flags & THREAD_POLL_DISMISS) {
        ingest_finish(&replay->ingest, orders->time_ns);
        flusher_abandon(replay->flusher,
                        store_writer_stop(replay->writer,
                                          timebase_time(&replay->timebase, replay->now_ns),
                                          STORE_EVENT_STOPPED));
        replay->is_running = false;
    } else if (orders->flags & THREAD_POLL_RESCOPE) {
        flusher_rescope(replay->flusher, orders->time_ns);
    } else {
        replay->is_out_of_step = true;
    }
}

int replay_step(struct replay *replay, struct error *error)
{
    int result = await_names(replay, error);

    if (result < 0)
        return result;
    if (replay->is_paused || next_is(replay, ENTRY_RECORD) || next_is(replay, ENTRY_DRAINED))
        ingest_drain(&replay->ingest, 0);
    else if (next_is(replay, ENTRY_TICK))
        flusher_advance(replay->flusher, take(replay)->time_ns);
    else if (next_is(replay, ENTRY_POLL))
        repeat_poll(replay);
    else
        note_blocked_stacks(replay);
    if (replay->is_out_of_step)
        return error_set(error, -ESTALE,
                         "threads are no longer polled when the recording has them polled; if that "
                         "is meant, " RECORDING_REMEDY);
    return replay->is_running;
}

void replay_free(struct replay *replay)
{
    g_autoptr(GDir) directory = g_dir_open(replay->directory, 0, NULL);

    if (replay->flusher) {
        flusher_abandon(replay->flusher, -ECANCELED);
        flusher_free(replay->flusher);
    }
    ingest_close(&replay->ingest);
    symbolizer_free(replay->symbolizer);
    g_clear_pointer(&replay->writer, store_writer_close);
    sd_event_unref(replay->event);
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(replay->directory, name, NULL);

        g_remove(path);
    }
    g_rmdir(replay->directory);
    g_queue_clear(&replay->ring);
    g_bytes_unref(replay->recording);
    g_free(replay->directory);
    g_free(replay->store_path);
    g_free(replay->program_path);
    g_free(replay->kallsyms_path);
    g_free(replay);
}
