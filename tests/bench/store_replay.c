/* Replays a captured store into a new one, with a simulated clock, as a host with many busy cores;
 * and times queries. store_bench.py drives it.
 *
 *   store_replay fill CAPTURE STORE SECONDS WAITS_PER_CORE NEW_STACKS EXPONENT NEW_FRAMES EXECS
 *   store_replay query STORE FROM_SECONDS TO_SECONDS
 *   store_replay compare STORE STEP_SECONDS
 *   store_replay open STORE
 *
 * A capture is finite and real stacks keep coming, so new ones are made: after n samples there are
 * NEW_STACKS * n^EXPONENT, each a real stack whose last NEW_FRAMES frames come from another.
 * They come at the rate of a daemon that has run for an hour already. */
#include <math.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "profile/changes.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "store/read/reader.h"
#include "store/writer.h"
#include "view/view.h"

#define START_NS (1800000000 * NS_PER_SECOND)
#define BUCKET_NS (10 * NS_PER_SECOND)
#define MAX_BYTES (UINT64_C(2) << 30)

enum {
    CORES = 16,
    HZ = 99,
    THREADS_EACH = 8,            /* every captured thread becomes a pool */
    CPUS_EACH = 12,              /* that a thread meets in a bucket */
    MEMORY_SAMPLES = 10 * CORES, /* a second: as many allocations as page faults */
    BUSY_THREADS = 200,
    IDLE_THREADS = 1000,
    TOP_FUNCTIONS = 50,
};

struct replay {
    struct store_reader *reader;
    struct store_writer *writer;
    GArray *samples[KIND_OFFCPU + 1]; /* struct stored_sample */
    GArray *wakeups;
    GHashTable *processes;
    struct stored_thread pools[BUSY_THREADS / THREADS_EACH];
    GHashTable *stacks; /* GPtrArray of frames, by ID */
    GPtrArray *made;    /* the frames of a new stack */
    GRand *random;
    double new_stacks, exponent, new_frames;
    double recorded;
    uint64_t execs;
    double novelty; /* the chance that a sample has a new stack */
};

static void check(int result, const struct error *error)
{
    if (result < 0)
        g_error("%s", error->message);
}

static void keep_sample(void *context, const struct stored_sample *sample)
{
    struct replay *replay = context;

    g_array_append_vals(replay->samples[sample->kind], sample, 1);
    if (g_hash_table_add(replay->processes, (void *)sample->thread.process)) {
        struct store_process about = sample->thread.process->about;

        about.exited_ns = 0;
        store_writer_process(replay->writer, sample->thread.process->id, &about);
    }
}

static void keep_wakeup(void *context, const struct stored_wakeup *wakeup)
{
    g_array_append_vals(((struct replay *)context)->wakeups, wakeup, 1);
}

static struct store_stack stack_of(struct replay *replay, uint64_t id)
{
    GPtrArray *frames = g_hash_table_lookup(replay->stacks, (void *)id);

    if (!frames) {
        frames = g_ptr_array_new();
        store_stack_frames(replay->reader, id, frames, NULL);
        g_hash_table_insert(replay->stacks, (void *)id, frames);
    }
    return (struct store_stack){(const struct frame **)frames->pdata, frames->len};
}

static uint32_t below(struct replay *replay, uint32_t limit)
{
    return g_rand_int_range(replay->random, 0, limit);
}

#define PICK(replay, array, type) (&g_array_index(array, type, below(replay, (array)->len)))

static struct store_stack make_stack(struct replay *replay, struct store_stack real)
{
    size_t count = replay->new_frames + g_rand_double(replay->random);

    g_ptr_array_set_size(replay->made, 0);
    for (size_t i = 0; i + count < real.depth; i++)
        g_ptr_array_add(replay->made, (void *)real.frames[i]);
    struct store_stack other =
        stack_of(replay, PICK(replay, replay->samples[KIND_CPU], struct stored_sample)->stack);

    for (size_t i = other.depth - MIN(count, other.depth); i < other.depth; i++)
        g_ptr_array_add(replay->made, (void *)other.frames[i]);
    return (struct store_stack){(const struct frame **)replay->made->pdata, replay->made->len};
}

static struct store_thread in_pool(const struct stored_thread *thread, uint32_t member)
{
    return (struct store_thread){thread->process ? thread->process->id : 0,
                                 thread->tid * THREADS_EACH + member, thread->name};
}

/* Waits that are stored with their own lengths are never quite alike. */
static uint64_t vary_wait(struct replay *replay, uint64_t amount_ns)
{
    bool is_sampled = amount_ns % (1 << 20) == 0;

    return is_sampled ? amount_ns : store_round_wait(amount_ns + below(replay, 1 << 16));
}

static void add_sample(struct replay *replay, enum sample_kind kind, int64_t second_ns)
{
    const struct stored_sample *real =
        PICK(replay, replay->samples[kind == KIND_OFFCPU ? kind : KIND_CPU], struct stored_sample);
    struct store_sample sample = {
        in_pool(&real->thread, below(replay, THREADS_EACH)),
        stack_of(replay, real->stack),
        kind,
        second_ns + below(replay, NS_PER_SECOND),
        MIN(real->to_ns - real->from_ns, NS_PER_SECOND),
        real->count,
        real->amount,
        real->state,
        real->reason,
    };

    if (kind == KIND_CPU)
        sample.amount = NS_PER_SECOND / HZ;
    else if (kind == KIND_OFFCPU)
        sample.amount = vary_wait(replay, sample.amount);
    else
        sample.amount = (sample.count = 1 + below(replay, 256)) * 4096;
    if (kind == KIND_OFFCPU && !sample.duration_ns) /* The count gives a sampled wait's length. */
        sample.wait_ns = (double)sample.amount / MAX(sample.count, 1) *
                         g_rand_double_range(replay->random, 0.9, 1.1);
    if (kind == KIND_CPU && g_rand_double(replay->random) < replay->novelty)
        sample.stack = make_stack(replay, sample.stack);
    store_writer_sample(replay->writer, &sample);
}

static void add_wakeup(struct replay *replay, int64_t second_ns)
{
    const struct stored_wakeup *real = PICK(replay, replay->wakeups, struct stored_wakeup);

    store_writer_wakeup(
        replay->writer,
        &(struct store_wakeup){
            in_pool(&real->thread, below(replay, THREADS_EACH)), stack_of(replay, real->stack),
            real->reason, real->context, in_pool(&real->waker, below(replay, THREADS_EACH)),
            stack_of(replay, real->waker_stack), second_ns + below(replay, NS_PER_SECOND),
            real->count, vary_wait(replay, real->waited_ns)});
}

/* The collector reads the counters once a bucket. */
static void add_scheduling(struct replay *replay, struct store_thread thread, int64_t bucket_ns)
{
    struct store_cpu_time cpus[CPUS_EACH];
    struct store_activity activity = {thread, bucket_ns, bucket_ns + BUCKET_NS, .cpus = cpus,
                                      .cpu_count = CPUS_EACH};
    struct store_counters *counters = &activity.counters;

    for (int i = 0; i < CPUS_EACH; i++) {
        cpus[i] = (struct store_cpu_time){below(replay, CORES), below(replay, 100000000)};
        counters->on_cpu_ns += cpus[i].on_cpu_ns;
        counters->latency[1 + below(replay, 10)] += below(replay, 300);
    }
    counters->runnable_ns = below(replay, 200000000);
    counters->sleeping_ns = BUCKET_NS - counters->on_cpu_ns - counters->runnable_ns;
    counters->switches_preempted = below(replay, 500);
    counters->switches_sleeping = below(replay, 5000);
    counters->migrations = below(replay, 200);
    counters->latency_max_ns = below(replay, 5000000);
    store_writer_activity(replay->writer, &activity);
    store_writer_delay(
        replay->writer,
        &(struct store_delay){
            thread, STORE_CONTENTION_TASK,
            PICK(replay, replay->samples[KIND_CPU], struct stored_sample)->thread.process->id,
            bucket_ns, activity.to_ns, counters->switches_preempted, counters->runnable_ns});
}

/* A program that runs for a millisecond, and so has a sample one time in ten. */
static void add_exec(struct replay *replay, int64_t second_ns)
{
    static const char *const names[] = {"sh", "grep", "sed", "cat", "curl"};
    const char *name = names[below(replay, G_N_ELEMENTS(names))];
    uint32_t pid = 1000 + ++replay->execs % 4000000;
    int64_t start_ns = second_ns + below(replay, NS_PER_SECOND - 2 * NS_PER_MS);
    struct store_thread thread = {replay->execs * UINT64_C(0x9e3779b97f4a7c15), pid, name};
    struct store_process process = {pid, pid - 1, start_ns, .name = name, "sh", name, "/cron"};
    struct store_cpu_time cpu = {below(replay, CORES), 800000 + below(replay, 400000)};
    struct store_activity activity = {thread, start_ns, start_ns + 2 * NS_PER_MS, .cpus = &cpu,
                                      .cpu_count = 1};

    store_writer_process(replay->writer, thread.process, &process);
    activity.counters = (struct store_counters){cpu.on_cpu_ns, below(replay, 100000),
                                                below(replay, 500000), .switches_sleeping = 1};
    activity.counters.latency_max_ns = activity.counters.runnable_ns;
    activity.counters.latency[below(replay, 8)] = 2;
    store_writer_activity(replay->writer, &activity);
    if (below(replay, 10) == 0) {
        uint64_t stack = PICK(replay, replay->samples[KIND_CPU], struct stored_sample)->stack;

        store_writer_sample(replay->writer,
                            &(struct store_sample){thread, stack_of(replay, stack), KIND_CPU,
                                                   start_ns, .count = 1, NS_PER_SECOND / HZ});
    }
    process.exited_ns = activity.to_ns;
    store_writer_process(replay->writer, thread.process, &process);
}

static void add_second(struct replay *replay, int64_t second_ns, unsigned waits)
{
    replay->recorded += CORES * HZ;
    replay->novelty =
        replay->new_stacks * replay->exponent * pow(replay->recorded, replay->exponent - 1);
    for (int i = 0; i < CORES * HZ; i++)
        add_sample(replay, KIND_CPU, second_ns);
    for (unsigned i = 0; i < waits; i++) {
        add_sample(replay, KIND_OFFCPU, second_ns);
        if (i % 2) /* The others waited for a CPU. */
            add_wakeup(replay, second_ns);
    }
    for (int i = 0; i < MEMORY_SAMPLES; i++)
        add_sample(replay, i % 2 ? KIND_ALLOC : KIND_FAULTS, second_ns);
    for (uint32_t i = 0; second_ns % BUCKET_NS == 0 && i < BUSY_THREADS; i++)
        add_scheduling(replay, in_pool(&replay->pools[i / THREADS_EACH], i), second_ns);
}

static void load(struct replay *replay, const char *capture)
{
    g_autoptr(Selection) selection = selection_new(0);
    struct store_query query = {selection, .step_ns = 1};
    struct error error;

    check(store_reader_open(capture, 0, &replay->reader, &error), &error);
    selection->to_ns = INT64_MAX;
    selection->kind = KIND_WALL;
    check(store_read_samples(replay->reader, &query, keep_sample, replay, &error), &error);
    check(store_read_wakeups(replay->reader, &query, keep_wakeup, replay, &error), &error);
    for (size_t i = 0; i < G_N_ELEMENTS(replay->pools); i++)
        replay->pools[i] = PICK(replay, replay->samples[KIND_CPU], struct stored_sample)->thread;
    for (uint32_t i = 0; i < 2 * IDLE_THREADS; i++) {
        const struct stored_sample *wait =
            PICK(replay, replay->samples[KIND_OFFCPU], struct stored_sample);

        store_writer_wait_begin(replay->writer, &(struct store_wait){{wait->thread.process->id,
                                                                      UINT32_MAX - i / 2, "idle"},
                                                                     i % 2,
                                                                     stack_of(replay, wait->stack),
                                                                     START_NS,
                                                                     STATE_SLEEPING});
    }
}

/* A daemon that has run for an hour has met the capture's stacks. */
static void add_known_stacks(struct replay *replay)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (int kind = KIND_CPU; kind <= KIND_OFFCPU; kind++) {
        for (guint i = 0; i < replay->samples[kind]->len; i++) {
            const struct stored_sample *real =
                &g_array_index(replay->samples[kind], struct stored_sample, i);

            if (g_hash_table_add(seen, (void *)real->stack))
                store_writer_sample(replay->writer,
                                    &(struct store_sample){in_pool(&real->thread, 0),
                                                           stack_of(replay, real->stack),
                                                           KIND_FAULTS, START_NS});
        }
    }
}

/* Prints the CPU time of the longest call, then the samples. */
static void fill(char **arguments)
{
    struct replay replay = {
        .samples = {g_array_new(FALSE, FALSE, sizeof(struct stored_sample)),
                    g_array_new(FALSE, FALSE, sizeof(struct stored_sample))},
        .wakeups = g_array_new(FALSE, FALSE, sizeof(struct stored_wakeup)),
        .processes = g_hash_table_new(NULL, NULL),
        .stacks = g_hash_table_new(NULL, NULL),
        .made = g_ptr_array_new(),
        .random = g_rand_new_with_seed(1),
        .recorded = 3600 * CORES * HZ,
        .new_stacks = g_strtod(arguments[4], NULL),
        .exponent = g_strtod(arguments[5], NULL),
        .new_frames = g_strtod(arguments[6], NULL),
    };
    int64_t end_ns = START_NS + g_ascii_strtoll(arguments[2], NULL, 10) * NS_PER_SECOND;
    int64_t longest_ns = 0;
    struct store_status status;
    struct error error;

    check(store_writer_open(&(struct store_options){arguments[1], BUCKET_NS, 0, MAX_BYTES},
                            &replay.writer, &error),
          &error);
    store_writer_start(replay.writer, START_NS, HZ);
    load(&replay, arguments[0]);
    add_known_stacks(&replay);
    for (int64_t now_ns = START_NS; now_ns < end_ns; now_ns += NS_PER_SECOND) {
        add_second(&replay, now_ns, CORES * g_strtod(arguments[3], NULL));
        for (long i = strtol(arguments[7], NULL, 10); i > 0; i--)
            add_exec(&replay, now_ns);
        for (bool busy = true, first = true; busy; first = false) {
            int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

            if (first)
                store_writer_seal(replay.writer, now_ns + NS_PER_SECOND);
            else
                busy = store_writer_maintain(replay.writer);
            longest_ns = MAX(longest_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
        }
    }
    store_writer_stop(replay.writer, end_ns, STORE_EVENT_STOPPED);
    while (store_writer_maintain(replay.writer))
        continue;
    store_writer_status(replay.writer, &status);
    store_writer_close(replay.writer);
    g_assert(status.write_errors == 0 && status.dropped_records == 0);
    printf("%f %" G_GUINT64_FORMAT "\n", longest_ns / 1e9, status.samples);
}

/* Draws a flame graph as the server would, and prints its samples and their sampling error. */
static void query(char **arguments)
{
    g_autoptr(Selection) selection = selection_new(START_NS);
    g_autoptr(FILE) out = fopen("/dev/null", "we");
    struct view_source source = {arguments[0], .memory_bytes = VIEW_MEMORY_BYTES};
    struct view_result result;
    struct error error;

    check(selection_set(selection, "format", "svg", &error), &error);
    check(selection_finish(selection, &error), &error);
    selection->from_ns = START_NS + g_ascii_strtoll(arguments[1], NULL, 10) * NS_PER_SECOND;
    selection->to_ns = START_NS + g_ascii_strtoll(arguments[2], NULL, 10) * NS_PER_SECOND;
    check(view_write("profile", &source, selection, out, &result, &error), &error);
    json_auto_t *quality = json_loads(result.quality, 0, NULL);

    printf("%.0f %f\n", json_number_value(json_object_get(quality, "samples")),
           json_number_value(json_object_get(quality, "sampling_error")));
}

static struct profile *read_tier(const char *path, const struct selection *selection,
                                 int64_t step_ns)
{
    g_autoptr(StoreReader) reader = NULL;
    struct profile *profile = profile_new();
    struct error error;

    check(store_reader_open(path, 0, &reader, &error), &error);
    check(store_read_profile(reader, &(struct store_query){selection, step_ns, .max_rows = 1},
                             profile, &error),
          &error);
    return profile;
}

/* Sets the tier with this step against the buckets. Prints its stated error, the largest true error
 * in the self and total shares of the top functions, and the rows of their diff. */
static void compare(char **arguments)
{
    g_autoptr(Selection) selection = selection_new(START_NS);
    struct error error;
    double largest = 0;

    check(selection_finish(selection, &error), &error);
    selection->from_ns = START_NS;
    selection->to_ns = START_NS + NS_PER_HOUR;
    g_autoptr(Profile) both =
        read_tier(arguments[0], selection, strtol(arguments[1], NULL, 10) * NS_PER_SECOND);
    g_autoptr(Profile) exact = read_tier(arguments[0], selection, 1);
    double stated = profile_quality(both).sampling_error;

    check(profile_merge(both, exact, MERGE_BASELINE, &error), &error);
    g_autoptr(Profile) diff = profile_filter(both, selection, 0, &error);
    g_autoptr(GArray) rows = profile_functions(diff);
    g_auto(Changes) changes = profile_changes(diff);

    for (guint i = 0; i < MIN(rows->len, TOP_FUNCTIONS); i++) {
        const struct function_row *row = &g_array_index(rows, struct function_row, i);

        largest = fmax(largest, fmax(fabs(row->self.weight - row->self.base),
                                     fabs(row->total.weight - row->total.base)));
    }
    printf("%f %f %u\n", stated, largest / profile_total(exact).weight, changes.rows->len);
}

/* Prints the seconds from opening a store, which migrates it, to being ready for samples. */
static void time_opening(const char *path)
{
    int64_t began_ns = clock_monotonic_ns();
    g_autoptr(StoreWriter) writer = NULL;
    struct error error;

    check(
        store_writer_open(&(struct store_options){path, BUCKET_NS, 0, MAX_BYTES}, &writer, &error),
        &error);
    store_writer_start(writer, clock_unix_ns(), HZ);
    printf("%f\n", (clock_monotonic_ns() - began_ns) / 1e9);
}

int main(int count, char **arguments)
{
    if (count == 10 && !strcmp(arguments[1], "fill"))
        fill(arguments + 2);
    else if (count == 5 && !strcmp(arguments[1], "query"))
        query(arguments + 2);
    else if (count == 4 && !strcmp(arguments[1], "compare"))
        compare(arguments + 2);
    else if (count == 3 && !strcmp(arguments[1], "open"))
        time_opening(arguments[2]);
    else
        return 2;
    return 0;
}
