/* pilotlight itself, fed as on a larger host. The linker sends two of its calls here.
 *
 * LARGE_HOST_HZ replaces --hz, so that a few cores give the samples of many. Each thread stands for
 * LARGE_HOST_COPIES threads: its counters and blocked stacks are replayed for every copy, and its
 * samples are dealt out among them. Processes are not copied, since naming reads their memory. */
#include "collect/collector.h"
#include "collect/ingest.h"

/* Above the kernel's highest thread ID. */
#define COPY_SHIFT 22

/* Global, because the source's functions have no room for a second context. */
static struct record_source live;
static uint32_t copies;

static unsigned setting(const char *name)
{
    return (unsigned)g_ascii_strtoull(g_getenv(name) ?: "1", NULL, 10);
}

/* A wait and its waker must go to the same copy. */
static uint32_t copy_of_sample(const struct sample_record *sample)
{
    uint64_t time_ns = sample->header.time_ns;

    if (sample->header.type == RECORD_WAIT)
        time_ns = sample->wait.start_ns;
    if (sample->header.type == RECORD_WAKER)
        time_ns = sample->waker.wait_start_ns;
    return (uint32_t)((time_ns * UINT64_C(0x9e3779b97f4a7c15)) >> 32) % copies;
}

static void replay_record(const struct record_header *record, size_t size_bytes, void *data)
{
    bool is_for_all = record->type == RECORD_THREAD || record->type == RECORD_WAITING;

    if (!is_for_all && record->type >= RECORD_ALLOC) {
        live.on_record(record, size_bytes, data);
        return;
    }

    g_autofree struct record_header *replayed = g_memdup2(record, size_bytes);
    uint32_t first = is_for_all ? 0 : copy_of_sample((const struct sample_record *)record);

    for (uint32_t copy = first; copy < (is_for_all ? copies : first + 1); copy++) {
        replayed->thread.tid = record->thread.tid + (copy << COPY_SHIFT);
        live.on_record(replayed, size_bytes, data);
    }
}

static GByteArray *replay_poll(struct record_source *source, struct thread_poll_orders *orders)
{
    g_autoptr(GByteArray) reports = live.poll_threads(source, orders);
    GByteArray *replayed = g_byte_array_sized_new(reports->len * copies);

    for (size_t i = 0; i < reports->len / sizeof(struct thread_report); i++) {
        struct thread_report report = ((const struct thread_report *)reports->data)[i];

        for (uint32_t copy = 0; copy < copies; copy++) {
            g_byte_array_append(replayed, (const uint8_t *)&report, sizeof(report));
            report.header.thread.tid += 1U << COPY_SHIFT;
        }
    }
    return replayed;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(ingest_open) __real_ingest_open, __wrap_ingest_open;
typeof(collector_open) __real_collector_open, __wrap_collector_open;

int __wrap_ingest_open(struct ingest *ingest, const struct ingest_options *options,
                       struct error *error)
{
    int result = __real_ingest_open(ingest, options, error);

    copies = setting("LARGE_HOST_COPIES");
    live = *options->records;
    options->records->on_record = replay_record;
    options->records->poll_threads = replay_poll;
    return result;
}

int __wrap_collector_open(const struct collector_options *options, sd_event *event,
                          struct store_writer *writer, struct symbolizer *symbolizer,
                          struct collector **out, struct error *error)
{
    struct collector_options faster = *options;

    faster.hz = setting("LARGE_HOST_HZ");
    return __real_collector_open(&faster, event, writer, symbolizer, out, error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
