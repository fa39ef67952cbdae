/* Usage: recorder PROGRAM RECORDING. Profiles PROGRAM with the real collector, and writes down all
 * that the kernel says, for tests/unit/replay/. The linker sends two of the collector's calls here.
 *
 * Nothing of the machine is kept: other processes lose their names and IDs, cgroups and paths are
 * dropped, and kernel functions get new addresses. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "bpf/records/wait_record.h"
#include "collect/collector.h"
#include "collect/flush.h"
#include "symbols/protocol.h"
#include "symbols/worker/serve.h"
#include "tests/unit/replay/recording.h"

#define HZ 997
#define RECORDED_UNIX_NS (1800000000 * NS_PER_SECOND)
#define KERNEL_BASE UINT64_C(0xffffffff81000000)
#define KERNEL_FUNCTION_BYTES 256

struct kernel_symbol {
    uint64_t address;
    char *name;
};

/* Global, because the sources' functions have no room for a second context. */
static struct {
    GByteArray *recording;
    GHashTable *family;        /* the PIDs of the program and its children */
    GArray *kernel;            /* struct kernel_symbol, by address */
    GHashTable *new_addresses; /* by name */
    GString *kallsyms;
    const struct timebase *timebase;
    struct record_source records; /* the two sources, as they were before the taps */
    struct process_source processes;
} recorder;

static bool is_family(uint32_t pid)
{
    return g_hash_table_contains(recorder.family, GUINT_TO_POINTER(pid));
}

static int compare_symbols(const void *left, const void *right)
{
    uint64_t one = ((const struct kernel_symbol *)left)->address;
    uint64_t other = ((const struct kernel_symbol *)right)->address;

    return (one > other) - (one < other);
}

static GArray *read_kernel_symbols(void)
{
    g_autoptr(FILE) text = fopen("/proc/kallsyms", "re");
    GArray *symbols = g_array_new(false, false, sizeof(struct kernel_symbol));
    char line[1024];

    while (text && fgets(line, sizeof(line), text)) {
        char *rest;
        struct kernel_symbol symbol = {strtoull(line, &rest, 16)};

        symbol.name = g_strndup(rest + 3, strcspn(rest + 3, "\t\n"));
        g_array_append_val(symbols, symbol);
    }
    g_array_sort(symbols, compare_symbols);
    return symbols;
}

/* Returns an address within the same function of the recording's own kallsyms. */
static uint64_t move_kernel_address(uint64_t address)
{
    const struct kernel_symbol *symbols = (const void *)recorder.kernel->data;
    size_t low = 0;

    for (size_t high = recorder.kernel->len; high - low > 1;) {
        size_t middle = (low + high) / 2;

        *(symbols[middle].address <= address ? &low : &high) = middle;
    }

    char *name = symbols[low].name;
    uint64_t start = GPOINTER_TO_SIZE(g_hash_table_lookup(recorder.new_addresses, name));

    if (!start) {
        start = KERNEL_BASE +
                (uint64_t)g_hash_table_size(recorder.new_addresses) * KERNEL_FUNCTION_BYTES;
        g_hash_table_insert(recorder.new_addresses, name, GSIZE_TO_POINTER(start));
        g_string_append_printf(recorder.kallsyms, "%" PRIx64 " T %s\n", start, name);
    }
    return start + KERNEL_FUNCTION_BYTES / 2;
}

static void scrub_neighbour(struct neighbour *neighbour)
{
    neighbour->cgroup_id = 0;
    if (!is_family(neighbour->process.pid) && (neighbour->process.pid || neighbour->comm[0]))
        *neighbour = (struct neighbour){.process.pid = 1, .comm = "other"};
}

static void scrub_sample(struct sample_record *sample)
{
    bool is_wait = sample->header.type == RECORD_WAIT || sample->header.type == RECORD_WAITING;
    struct raw_stack *stack =
        is_wait ? (void *)((struct wait_record *)sample + 1) : (void *)(sample + 1);
    uint64_t *kernel_frames = (uint64_t *)(stack + 1);

    /* A replay numbers its generations of mappings differently. Zero is never taken for stale. */
    stack->generation = 0;
    for (size_t i = 0; i < stack->kernel_count; i++)
        kernel_frames[i] = move_kernel_address(kernel_frames[i] - (i > 0));
    if (sample->header.type == RECORD_WAIT)
        scrub_neighbour(&sample->wait.contender);
    if (sample->header.type != RECORD_WAKER)
        return;
    scrub_neighbour(&sample->waker.waker);
    if (!is_family(sample->waker.waker.process.pid)) {
        sample->waker.tid = sample->waker.waker.process.pid;
        memcpy(sample->waker.comm, sample->waker.waker.comm, COMM_BYTES);
    }
}

static void tap_record(const struct record_header *record, size_t size_bytes, void *data)
{
    /* The collector goes first, since it reads the events that tell who is of the family. */
    recorder.records.on_record(record, size_bytes, data);

    struct record_header *copy =
        recording_add(recorder.recording, ENTRY_RECORD, record->time_ns, record, size_bytes);

    copy->cgroup_id = 0;
    if (copy->type < RECORD_ALLOC)
        scrub_sample((struct sample_record *)copy);
}

static size_t tap_drain(struct record_source *source, int64_t pause_ns)
{
    size_t records = recorder.records.drain(source, pause_ns);

    recording_add(recorder.recording, ENTRY_DRAINED, clock_monotonic_ns(), NULL, 0);
    return records;
}

/* A replay that loses reports asks for every thread, so every thread is recorded. */
static GByteArray *tap_poll(struct record_source *source, struct thread_poll_orders *orders)
{
    orders->flags |= THREAD_POLL_EVERYONE;

    GByteArray *reports = recorder.records.poll_threads(source, orders);
    g_autoptr(GByteArray) body = g_byte_array_new();

    g_byte_array_append(body, (const uint8_t *)orders, sizeof(*orders));
    g_byte_array_append(body, reports->data, reports->len);
    for (size_t at = sizeof(*orders); at < body->len; at += sizeof(struct thread_report))
        ((struct thread_report *)(body->data + at))->header.cgroup_id = 0;
    recording_add(recorder.recording, ENTRY_POLL, orders->time_ns, body->data, body->len);
    return reports;
}

static bool tap_blocked_stacks(struct record_source *source, uint64_t ticket)
{
    bool is_done = recorder.records.has_blocked_stacks(source, ticket);

    if (is_done)
        recording_add(recorder.recording, ENTRY_BLOCKED_STACKS, clock_monotonic_ns(), &ticket,
                      sizeof(ticket));
    return is_done;
}

static void tap_process_event(const struct process_event *event, void *data)
{
    bool is_file = event->type == PROCESS_MAPPED && event->mapping.inode;
    const char *text = is_file ? RECORDED_PROGRAM_PATH : event->text;
    size_t size_bytes = sizeof(*event) + strlen(text) + 1;
    g_autofree struct process_event *copy = g_malloc0(size_bytes);

    recorder.processes.on_event(event, data);
    if (event->type == PROCESS_FORKED && is_family(event->parent_pid))
        g_hash_table_add(recorder.family, GUINT_TO_POINTER(event->pid));
    if (!is_family(event->pid))
        return;
    *copy = *event;
    copy->mapping.path = NULL;
    copy->mapping.device = copy->mapping.inode = is_file;
    g_stpcpy(copy->text, text);
    recording_add(recorder.recording, ENTRY_PROCESS_EVENT, event->time_ns, copy, size_bytes);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(ingest_open) __real_ingest_open, __wrap_ingest_open;
typeof(flusher_advance) __real_flusher_advance, __wrap_flusher_advance;

int __wrap_ingest_open(struct ingest *ingest, const struct ingest_options *options,
                       struct error *error)
{
    int result = __real_ingest_open(ingest, options, error);

    recorder.timebase = options->timebase;
    recorder.records = *options->records;
    recorder.processes = *options->processes;
    options->records->on_record = tap_record;
    options->records->drain = tap_drain;
    options->records->poll_threads = tap_poll;
    options->records->has_blocked_stacks = tap_blocked_stacks;
    options->processes->on_event = tap_process_event;
    return result;
}

uint64_t __wrap_flusher_advance(struct flusher *flusher, uint64_t now_ns)
{
    recording_add(recorder.recording, ENTRY_TICK, now_ns, NULL, 0);
    return __real_flusher_advance(flusher, now_ns);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Copies of its stack are recorded, so it gets no environment and no absolute path. */
static int profile(const char *program, struct collector *collector, sd_event *event,
                   struct error *error)
{
    g_autofree char *directory = g_path_get_dirname(program);
    g_autofree char *name = g_path_get_basename(program);
    int input;
    GPid pid;

    if (!g_spawn_async_with_pipes(directory, (char *[]){name, NULL}, (char *[]){NULL},
                                  G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid, &input, NULL, NULL,
                                  NULL))
        return error_set(error, -ENOEXEC, "cannot run %s", program);
    g_hash_table_add(recorder.family, GINT_TO_POINTER(pid));
    /* Until it has taken its name and blocked. */
    g_usleep(G_USEC_PER_SEC / 5);

    int result = collector_add_pid(collector, pid, error);

    close(input);
    while (waitpid(pid, NULL, WNOHANG) == 0)
        sd_event_run(event, G_USEC_PER_SEC / 10);
    /* So that its last stacks are named, and its last bucket sealed, before the run ends. */
    for (int64_t end_ns = clock_monotonic_ns() + 2 * NS_PER_SECOND; clock_monotonic_ns() < end_ns;)
        sd_event_run(event, G_USEC_PER_SEC / 10);
    return result;
}

static int record(const char *program, const char *store_path, struct error *error)
{
    const struct collector_options options = {
        .hz = HZ, .bucket_ns = NS_PER_SECOND, .disabled = PART_ALLOC, .scope_only = true};
    struct recorded_settings settings = {recording_layout(), HZ, options.bucket_ns};
    struct store_writer *writer;
    struct symbolizer *symbolizer;
    struct collector *collector;
    sd_event *event;
    int result = sd_event_new(&event) < 0 ? error_set(error, -EIO, "cannot make an event loop") : 0;

    recording_add(recorder.recording, ENTRY_SETTINGS, 0, &settings, sizeof(settings));
    result = result
                 ?: store_writer_open(&(struct store_options){store_path, NS_PER_SECOND}, &writer,
                                      error);
    result = result ?: symbolizer_new(event, &(struct symbolizer_options){0}, &symbolizer, error);
    result = result ?: collector_open(&options, event, writer, symbolizer, &collector, error);
    if (result)
        return result;
    settings.offset_ns = RECORDED_UNIX_NS + recorder.timebase->offset_ns % NS_PER_SECOND;
    memcpy(recorder.recording->data + sizeof(struct entry), &settings, sizeof(settings));
    /* Only now does it list the BPF programs. */
    recorder.kernel = read_kernel_symbols();
    result = profile(program, collector, event, error);
    collector_pause(collector);

    json_auto_t *status = collector_status(collector);
    const char *name;
    json_t *count;

    json_object_foreach(json_object_get(status, "losses"), name, count)
    {
        if (json_integer_value(count))
            result = error_set(error, -EAGAIN, "records were lost (%s); try again", name);
    }
    collector_close(collector);
    symbolizer_free(symbolizer);
    store_writer_close(writer);
    return result;
}

int main(int argc, char **argv)
{
    g_autofree char *store_path = NULL;
    g_autofree char *program = NULL;
    struct error error;
    size_t program_bytes;

    if (argc > 1 && g_str_equal(argv[1], WORKER_COMMAND))
        return worker_serve(PROTOCOL_SOCKET_FD) < 0;
    if (argc != 3 || !g_file_get_contents(argv[1], &program, &program_bytes, NULL))
        return 2;
    store_path = g_strconcat(argv[1], ".db", NULL);
    recorder.recording = g_byte_array_new();
    recorder.family = g_hash_table_new(NULL, NULL);
    recorder.new_addresses = g_hash_table_new(g_str_hash, g_str_equal);
    recorder.kallsyms = g_string_new(NULL);

    int result = record(argv[1], store_path, &error);

    recording_add(recorder.recording, ENTRY_PROGRAM, 0, program, program_bytes);
    recording_add(recorder.recording, ENTRY_KALLSYMS, 0, recorder.kallsyms->str,
                  recorder.kallsyms->len);
    result = result ?: recording_save(recorder.recording, argv[2], &error);
    if (result < 0)
        g_printerr("%s\n", error.message);
    return result < 0;
}
