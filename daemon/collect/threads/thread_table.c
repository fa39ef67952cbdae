/* Keeps each thread's state between its records. Reports and samples come through different rings
 * and can overtake each other, so a thread is kept for a while after its end. */
#include "collect/threads/thread_table.h"

#include <xxhash.h>

#include "base/clock.h"

#define LINGER_NS (2 * NS_PER_SECOND)
#define OUTPUT_FOR(threads, thread)                                                                \
    (&(struct accounting_output){(threads)->writer, (threads)->timebase, &(thread)->stored})

struct thread_table {
    struct store_writer *writer;
    const struct timebase *timebase;
    struct process_registry *registry;
    struct resolver *resolver;
    GHashTable *table;
    bool out_of_step;    /* a report came early */
    bool polls_everyone; /* the thread poll under way reports every thread */
};

static guint key_hash(gconstpointer key)
{
    return (guint)XXH3_64bits(key, sizeof(struct thread_key));
}

static gboolean key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(struct thread_key)) == 0;
}

static void thread_free(gpointer data)
{
    struct tracked_thread *thread = data;

    g_free((char *)thread->stored.name);
    g_free(thread);
}

struct thread_table *thread_table_new(struct store_writer *writer, const struct timebase *timebase,
                                      struct process_registry *registry, struct resolver *resolver)
{
    struct thread_table *threads = g_new0(struct thread_table, 1);

    threads->writer = writer;
    threads->timebase = timebase;
    threads->registry = registry;
    threads->resolver = resolver;
    threads->table = g_hash_table_new_full(key_hash, key_equal, NULL, thread_free);
    return threads;
}

void thread_table_free(struct thread_table *threads)
{
    g_hash_table_unref(threads->table);
    g_free(threads);
}

static void rename_thread(struct tracked_thread *thread, const char *name)
{
    if (g_strcmp0(thread->stored.name, name) == 0)
        return;
    g_free((char *)thread->stored.name);
    thread->stored.name = g_strdup(name);
}

static struct tracked_thread *find(struct thread_table *threads, struct process *process,
                                   const struct record_header *header)
{
    struct tracked_thread *thread = g_hash_table_lookup(threads->table, &header->thread);

    if (!thread) {
        thread = g_new0(struct tracked_thread, 1);
        thread->key = header->thread;
        thread->stored.tid = header->thread.tid;
        rename_thread(thread, process->name);
        g_hash_table_insert(threads->table, &thread->key, thread);
    }
    thread->stored.process = process_registry_add(threads->registry, process);
    thread->seen_ns = MAX(thread->seen_ns, header->time_ns);
    return thread;
}

struct tracked_thread *thread_table_get(struct thread_table *threads, struct process *process,
                                        const struct record_header *header,
                                        struct thread_name *then)
{
    struct tracked_thread *thread = find(threads, process, header);
    const char *runtime;
    const char *problem;

    memcpy(then->comm, header->comm, COMM_BYTES);
    then->comm[COMM_BYTES] = '\0';
    then->text = resolver_thread_name(threads->resolver, process, thread->key.tid) ?: then->comm;
    /* A record that waited for names may be older than a rename, so only the newest counts. */
    if (header->time_ns == thread->seen_ns)
        rename_thread(thread, then->text);
    runtime = resolver_runtime(threads->resolver, process, &problem);
    if (runtime)
        process_registry_set_runtime(threads->registry, process, runtime, problem);
    return thread;
}

static void close_repeats(struct thread_table *threads, struct tracked_thread *thread)
{
    if (thread->repeats.since_ns)
        store_writer_wait_end(threads->writer, &thread->stored, STORE_WAIT_REPEATED,
                              timebase_time(threads->timebase, thread->repeats.seen_ns));
    thread->repeats.since_ns = thread->repeats.over_ns = 0;
}

/* Compares the repeats with the latest report, which may have come before they were opened. */
static void check_repeats(struct open_repeats *repeats, uint64_t ended_ns)
{
    if (!repeats->since_ns || repeats->over_ns)
        return;
    if (repeats->reported_since_ns == repeats->since_ns)
        repeats->seen_ns = MAX(repeats->seen_ns, repeats->reported_ns);
    else if (repeats->reported_ns > repeats->seen_ns)
        repeats->over_ns = repeats->reported_ns;
    repeats->over_ns = repeats->over_ns ?: ended_ns;
}

void thread_table_open_repeats(struct thread_table *threads, struct tracked_thread *thread,
                               const struct store_wait *wait, uint64_t since_ns, uint64_t seen_ns)
{
    if (since_ns < thread->repeats.since_ns)
        return;
    close_repeats(threads, thread);
    store_writer_wait_begin(threads->writer, wait);
    thread->repeats.since_ns = since_ns;
    thread->repeats.seen_ns = seen_ns;
    check_repeats(&thread->repeats, thread->ended_ns);
}

void thread_table_extend_repeats(struct thread_table *threads, struct tracked_thread *thread,
                                 uint64_t since_ns, uint64_t end_ns, bool is_last)
{
    if (!since_ns || since_ns != thread->repeats.since_ns)
        return;
    thread->repeats.seen_ns = is_last ? end_ns : MAX(thread->repeats.seen_ns, end_ns);
    if (is_last)
        close_repeats(threads, thread);
}

static void end_thread(struct thread_table *threads, struct tracked_thread *thread, uint64_t end_ns)
{
    thread_accounting_close(&thread->accounting, OUTPUT_FOR(threads, thread), end_ns);
    thread->ended_ns = end_ns;
    if (thread->open_wait.start_ns && !thread->open_wait.end_ns)
        thread->open_wait.end_ns = end_ns;
    check_repeats(&thread->repeats, end_ns);
}

void thread_table_report(struct thread_table *threads, struct process *process,
                         const struct thread_report *report)
{
    const struct record_header *header = &report->header;
    struct thread_name name;
    struct tracked_thread *thread = report->cause == REPORT_EXEC
                                        ? find(threads, process, header)
                                        : thread_table_get(threads, process, header, &name);
    uint64_t event_ns = report->cause == REPORT_POLL ? report->counters.since_ns : header->time_ns;
    struct open_wait *wait = &thread->open_wait;
    enum thread_accounting_result result = thread_accounting_add(
        &thread->accounting, OUTPUT_FOR(threads, thread), report, threads->polls_everyone);

    threads->out_of_step |= result == THREAD_ACCOUNTING_EARLY;
    if (result == THREAD_ACCOUNTING_ADDED)
        thread->ended_ns = 0;
    /* A report that the end of this wait caused has its exact time. Any other shows only that the
     * wait is over. */
    if (wait->start_ns == report->counters.since_ns && report->cause != REPORT_POLL)
        thread_table_close_wait(threads, thread, event_ns);
    if (wait->start_ns && !wait->end_ns && event_ns > wait->start_ns)
        wait->end_ns = event_ns;
    if (header->time_ns > thread->repeats.reported_ns) {
        thread->repeats.reported_ns = header->time_ns;
        thread->repeats.reported_since_ns = report->repeated_ns;
        check_repeats(&thread->repeats, 0);
    }
    if (report->cause == REPORT_LAST || report->cause == REPORT_EXEC)
        end_thread(threads, thread, header->time_ns);
    if (report->oom_killed)
        process_registry_mark_oom_killed(threads->registry, process);
}

bool thread_table_begin_poll(struct thread_table *threads, bool reports_were_lost)
{
    threads->polls_everyone = reports_were_lost || threads->out_of_step;
    threads->out_of_step = false;
    return threads->polls_everyone;
}

void thread_table_end_poll(struct thread_table *threads, uint64_t began_ns)
{
    /* Only the thread remembers that a wait was stored already. So keep ended threads while the
     * resolver may hold their waits, or one would be stored twice. */
    uint64_t unnamed_ns = resolver_oldest_pending_ns(threads->resolver);
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, threads->table);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct tracked_thread *thread = value;

        if (threads->polls_everyone && thread->seen_ns < began_ns && !thread->ended_ns)
            end_thread(threads, thread, began_ns);
        thread_accounting_extend(&thread->accounting, OUTPUT_FOR(threads, thread), began_ns);
        if (!thread->accounting.counting && !thread->open_wait.start_ns &&
            !thread->repeats.since_ns && thread->seen_ns + LINGER_NS < began_ns &&
            thread->seen_ns < unnamed_ns)
            g_hash_table_iter_remove(&iterator);
    }
    threads->polls_everyone = false;
}

void thread_table_leave_wait_open(struct thread_table *threads, const struct thread_report *report)
{
    struct tracked_thread *thread = g_hash_table_lookup(threads->table, &report->header.thread);

    if (thread && thread->repeats.since_ns == report->repeated_ns)
        thread->repeats.since_ns = 0;
    if (!thread || thread->open_wait.start_ns != report->counters.since_ns)
        return;
    thread->waits_done_ns = report->header.time_ns;
    thread->open_wait = (struct open_wait){0};
}

void thread_table_close_wait(struct thread_table *threads, struct tracked_thread *thread,
                             uint64_t end_ns)
{
    store_writer_wait_end(threads->writer, &thread->stored, STORE_WAIT_STACK,
                          timebase_time(threads->timebase, end_ns));
    thread->waits_done_ns = MAX(thread->waits_done_ns, end_ns);
    thread->closed_wait_ns = thread->open_wait.start_ns;
    thread->open_wait = (struct open_wait){0};
}

void thread_table_close_ended_waits(struct thread_table *threads, uint64_t before_ns)
{
    GHashTableIter iterator;
    gpointer value;

    g_hash_table_iter_init(&iterator, threads->table);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        struct tracked_thread *thread = value;

        if (thread->open_wait.end_ns && thread->open_wait.end_ns < before_ns)
            thread_table_close_wait(threads, thread, thread->open_wait.end_ns);
        if (thread->repeats.over_ns && thread->repeats.over_ns < before_ns)
            close_repeats(threads, thread);
    }
}

void thread_table_clear(struct thread_table *threads)
{
    g_hash_table_remove_all(threads->table);
}

static gboolean is_live_in(void *key, void *value, void *process)
{
    const struct tracked_thread *thread = value;

    return !thread->ended_ns && !memcmp(&thread->key.process, process, sizeof(struct process_key));
}

bool thread_table_find_live(const struct thread_table *threads, struct thread_key *thread)
{
    const struct tracked_thread *found = g_hash_table_lookup(threads->table, thread);

    if (!found || found->ended_ns)
        found = g_hash_table_find(threads->table, is_live_in, &thread->process);
    if (found)
        *thread = found->key;
    return found;
}

size_t thread_table_count(const struct thread_table *threads)
{
    return g_hash_table_size(threads->table);
}
