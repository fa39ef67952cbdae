/* Replays a real run of tests/recorder/relay.c, whose answers are known, and reads the store. */
#include "replay.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "collect/pending.h"
#include "store/read/reader.h"
#include "symbols/protocol.h"
#include "symbols/worker/serve.h"

#define RECORDING_PATH "tests/unit/replay/relay.recording"
#define ROUNDS 12
#define LONG_JOB_NS (150 * NS_PER_MS * ROUNDS)
#define SHORT_JOB_NS (50 * NS_PER_MS * ROUNDS)
#define REST_NS (100 * NS_PER_MS * ROUNDS + 22 * NS_PER_SECOND)
/* The collector looks at the time at least this often. */
#define TICK_NS (600 * NS_PER_MS)

#define assert_works(call)                                                                         \
    do {                                                                                           \
        struct error error;                                                                        \
        if ((call) < 0)                                                                            \
            fail_msg("%s", error.message);                                                         \
    } while (0)

#define assert_within(value, expected, margin)                                                     \
    assert_in_range(value, (expected) - (margin), (expected) + (margin))

/* A finished replay. */
struct run {
    struct replay *replay;
    struct store_reader *reader;
    struct selection *selection;
    struct store_status status;
    int64_t longest_trail_ns; /* of the watermark behind the clock */
};

static void run_clear(struct run *run)
{
    selection_free(run->selection);
    store_reader_close(run->reader);
    replay_free(run->replay);
}

typedef struct run Run;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static struct run play(GBytes *recording, struct replay_faults faults)
{
    struct run run = {.selection = selection_new(NS_PER_DAY)};
    int more = 1;

    assert_works(replay_open(recording, faults, &run.replay, &error));

    const struct timebase *timebase = &run.replay->timebase;
    int64_t start_ns = timebase_time(timebase, run.replay->start_ns);

    while (more) {
        assert_works(more = replay_step(run.replay, &error));
        store_writer_status(run.replay->writer, &run.status);
        run.longest_trail_ns =
            MAX(run.longest_trail_ns, timebase_time(timebase, run.replay->now_ns) -
                                          MAX(run.status.watermark_ns, start_ns));
    }
    assert_works(store_reader_open(run.replay->store_path, 0, &run.reader, &error));
    assert_works(selection_finish(run.selection, &error));
    run.selection->from_ns = start_ns - NS_PER_SECOND;
    run.selection->to_ns = start_ns + NS_PER_MINUTE;
    assert_int_equal(run.replay->ingest.malformed_records, 0);
    assert_int_equal(run.status.dropped_records, 0);
    return run;
}

static uint64_t count_recorded(GBytes *recording, enum record_type type)
{
    uint64_t count = 0;

    for (const struct entry *entry = NULL; (entry = recording_next(recording, entry));)
        count += entry->type == ENTRY_RECORD && ((struct record_header *)entry->body)->type == type;
    return count;
}

/* Adds up the rows of one process whose stack matches a pattern such as "begin;relay;*". */
struct sum {
    const struct run *run;
    const char *process; /* NULL for all */
    const char *pattern;
    uint64_t count;
    uint64_t amount;
    uint64_t by_reason[REASON_COUNT];
    uint64_t unknown_wakers;
    uint64_t lifetime_ns;
    struct store_counters counters;
};

static bool is_of_process(const struct sum *sum, const struct stored_thread *thread)
{
    return !sum->process || g_str_equal(thread->process->about.name, sum->process);
}

static bool stack_matches(const struct sum *sum, uint64_t stack)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    g_autoptr(GString) path = g_string_new(NULL);

    assert_works(store_stack_frames(sum->run->reader, stack, frames, &error));
    for (guint i = 0; i < frames->len; i++)
        g_string_append_printf(path, "%s;", ((const struct frame *)frames->pdata[i])->name);
    return g_pattern_match_simple(sum->pattern, path->str);
}

static void add_sample(void *context, const struct stored_sample *sample)
{
    struct sum *sum = context;

    if (!is_of_process(sum, &sample->thread) || !stack_matches(sum, sample->stack))
        return;
    sum->count += sample->count;
    sum->amount += sample->amount;
    sum->by_reason[sample->reason] += sample->amount;
}

static struct sum sum_samples(const struct run *run, enum sample_kind kind, const char *process,
                              const char *pattern)
{
    struct sum sum = {run, process, pattern};

    run->selection->kind = kind;
    assert_works(store_read_samples(run->reader, &(struct store_query){run->selection}, add_sample,
                                    &sum, &error));
    return sum;
}

static void add_activity(void *context, const struct stored_activity *row)
{
    struct sum *sum = context;
    const struct store_process *process = &row->thread.process->about;

    if (!is_of_process(sum, &row->thread))
        return;
    sum->lifetime_ns = process->exited_ns - process->started_ns;
    sum->counters.on_cpu_ns += row->counters.on_cpu_ns;
    sum->counters.sleeping_ns += row->counters.sleeping_ns;
    sum->counters.switches_sleeping += row->counters.switches_sleeping;
    sum->amount += row->counters.on_cpu_ns + row->counters.runnable_ns + row->counters.sleeping_ns +
                   row->counters.uninterruptible_ns;
}

static struct sum sum_activity(const struct run *run, const char *process)
{
    struct sum sum = {run, process};

    assert_works(store_read_activity(run->reader, &(struct store_query){run->selection},
                                     STORE_COUNTERS, add_activity, &sum, &error));
    return sum;
}

static void add_wakeup(void *context, const struct stored_wakeup *wakeup)
{
    struct sum *sum = context;

    if (!is_of_process(sum, &wakeup->thread))
        return;
    if (wakeup->context == STORE_WAKER_UNKNOWN)
        sum->unknown_wakers += wakeup->count;
    else if (wakeup->waker.process && g_str_equal(wakeup->waker.name, "producer") &&
             stack_matches(sum, wakeup->waker_stack))
        sum->count += wakeup->count;
}

/* Counts the times that the producer woke `process` from hand_over(). */
static struct sum sum_wakeups(const struct run *run, const char *process)
{
    struct sum sum = {run, process, "begin;relay;hand_over;syscall;*pipe_write;*"};

    assert_works(store_read_wakeups(run->reader, &(struct store_query){run->selection}, add_wakeup,
                                    &sum, &error));
    return sum;
}

static uint64_t stored_losses(const struct run *run, enum counter counter)
{
    struct store_coverage coverage;
    uint64_t count = 0;

    assert_works(store_read_coverage(
        run->reader, &(struct store_query){run->selection, .sources = ~0U}, &coverage, &error));
    for (guint i = 0; i < coverage.losses->len; i++) {
        const struct store_loss *loss = &g_array_index(coverage.losses, struct store_loss, i);

        count += g_str_equal(loss->name, ingest_counter_names[counter]) ? loss->count : 0;
    }
    return count;
}

static void assert_cpu_profile(const struct run *run)
{
    uint64_t long_ns = sum_samples(run, KIND_CPU, "producer", "begin;relay;long_job;*").amount;
    uint64_t short_ns = sum_samples(run, KIND_CPU, "producer", "begin;relay;short_job;*").amount;

    assert_int_equal(sum_samples(run, KIND_CPU, NULL, "*").count,
                     count_recorded(run->replay->recording, RECORD_CPU));
    assert_within(long_ns, LONG_JOB_NS, LONG_JOB_NS / 20);
    assert_within(short_ns, SHORT_JOB_NS, SHORT_JOB_NS / 20);
}

static void assert_thread_times(const struct run *run)
{
    struct sum producer = sum_activity(run, "producer");
    struct sum consumer = sum_activity(run, "consumer");
    struct sum idler = sum_activity(run, "idler");

    assert_within(producer.counters.on_cpu_ns, LONG_JOB_NS + SHORT_JOB_NS, LONG_JOB_NS / 20);
    assert_within(producer.counters.sleeping_ns, REST_NS, 50 * NS_PER_MS);
    assert_int_equal(consumer.counters.switches_sleeping, ROUNDS);
    /* Lifetimes come from perf's events, which the scheduler's hooks know nothing of. */
    assert_within(consumer.amount, consumer.lifetime_ns, 20 * NS_PER_MS);
    assert_within(idler.amount, idler.lifetime_ns, 20 * NS_PER_MS);
}

/* The idler's wait arrives twice, while it lasts and when it ends, and must be stored once. */
static void assert_waits(const struct run *run)
{
    struct sum idler =
        sum_samples(run, KIND_OFFCPU, "idler", "begin;relay;start_reader*;await_byte;*");
    struct sum producer = sum_samples(run, KIND_OFFCPU, "producer", "begin;relay;rest;*");

    assert_within(idler.by_reason[REASON_PIPE], sum_activity(run, "idler").counters.sleeping_ns,
                  NS_PER_MS);
    assert_within(producer.by_reason[REASON_SLEEP], REST_NS, 50 * NS_PER_MS);
    assert_int_equal(sum_wakeups(run, "consumer").count, ROUNDS);
    assert_int_equal(sum_wakeups(run, "idler").count, 1);
}

static void assert_known_answers(const struct run *run)
{
    assert_cpu_profile(run);
    assert_thread_times(run);
    assert_waits(run);
    assert_int_equal(run->status.late_records, 0);
}

static void a_run_gives_the_known_answers_and_seals_on_time(void **state)
{
    g_auto(Run) run = play(*state, (struct replay_faults){0});

    assert_known_answers(&run);
    assert_in_range(run.longest_trail_ns, 3 * NS_PER_SECOND / 2, 3 * NS_PER_SECOND / 2 + TICK_NS);
}

static void late_names_hold_the_seal_back_and_change_no_answer(void **state)
{
    g_auto(Run) run =
        play(*state, (struct replay_faults){.worker_silent_until_ns = 8 * NS_PER_SECOND});

    assert_known_answers(&run);
    assert_within(run.longest_trail_ns, 8 * NS_PER_SECOND, 2 * TICK_NS);
}

static void a_silent_worker_costs_names_but_no_samples_and_sealing_goes_on(void **state)
{
    g_auto(Run) run = play(*state, (struct replay_faults){.worker_silent_until_ns = UINT64_MAX});

    assert_int_equal(sum_samples(&run, KIND_CPU, NULL, "*").count,
                     count_recorded(*state, RECORD_CPU));
    assert_int_equal(sum_samples(&run, KIND_CPU, NULL, "*long_job*").count, 0);
    assert_true(sum_samples(&run, KIND_CPU, "producer", "*;relay+0x*").amount > LONG_JOB_NS);
    assert_thread_times(&run);
    /* The end of its wait leaves the resolver seconds after the idler has exited. */
    assert_within(sum_samples(&run, KIND_OFFCPU, "idler", "*").amount,
                  sum_activity(&run, "idler").counters.sleeping_ns, 50 * NS_PER_MS);
    assert_within(run.longest_trail_ns, 20 * NS_PER_SECOND, TICK_NS);
    assert_int_equal(run.status.late_records, 0);
}

static void a_reader_that_drains_only_to_seal_changes_no_answer(void **state)
{
    g_auto(Run) run = play(*state, (struct replay_faults){.drains_only_for_polls = true});

    assert_known_answers(&run);
}

static void a_drain_in_slices_changes_no_answer(void **state)
{
    g_auto(Run) run = play(*state, (struct replay_faults){.records_per_slice = 7});

    assert_known_answers(&run);
}

static void samples_that_meet_a_full_ring_are_counted_as_lost(void **state)
{
    g_auto(Run) run =
        play(*state, (struct replay_faults){.full_for = 1 << RECORD_CPU,
                                            .full = {NS_PER_SECOND, 2 * NS_PER_SECOND}});
    uint64_t lost = stored_losses(&run, LOST_CPU_SAMPLES);

    assert_in_range(lost, 50, 1000);
    assert_int_equal(sum_samples(&run, KIND_CPU, NULL, "*").count + lost,
                     count_recorded(*state, RECORD_CPU));
    assert_thread_times(&run);
    assert_waits(&run);
}

static void a_wait_whose_waker_was_lost_is_stored_with_an_unknown_waker(void **state)
{
    g_auto(Run) run = play(*state, (struct replay_faults){.full_for = 1 << RECORD_WAKER,
                                                          .full = {0, 2 * NS_PER_SECOND}});
    struct sum wakeups = sum_wakeups(&run, "consumer");

    assert_in_range(wakeups.unknown_wakers, 1, ROUNDS - 1);
    assert_int_equal(wakeups.count + wakeups.unknown_wakers, ROUNDS);
    assert_true(stored_losses(&run, LOST_WAKER_SAMPLES) >= wakeups.unknown_wakers);
    assert_int_equal(run.status.late_records, 0);

    /* The time after the loss has none of its marks. */
    struct store_coverage coverage;

    run.selection->from_ns += 4 * NS_PER_SECOND;
    assert_works(store_read_coverage(
        run.reader, &(struct store_query){run.selection, .sources = ~0U}, &coverage, &error));
    assert_int_equal(coverage.losses->len, 0);
    assert_int_equal(sum_wakeups(&run, "consumer").unknown_wakers, 0);
}

/* Returns the CPU samples that a query finds in the store now, and sets the shares that it lacks.
 */
static uint64_t query_now(struct replay *replay, struct store_coverage *coverage)
{
    g_autoptr(StoreReader) reader = NULL;
    g_autoptr(Selection) selection = selection_new(NS_PER_DAY);

    assert_works(store_reader_open(replay->store_path, 0, &reader, &error));
    assert_works(selection_finish(selection, &error));
    selection->from_ns = timebase_time(&replay->timebase, replay->start_ns) - NS_PER_SECOND;
    selection->to_ns = selection->from_ns + NS_PER_MINUTE;
    assert_works(store_read_coverage(reader, &(struct store_query){selection}, coverage, &error));
    return sum_samples(&(struct run){replay, reader, selection}, KIND_CPU, NULL, "*").count;
}

static void samples_that_wait_for_names_are_pending_until_they_are_stored(void **state)
{
    g_autoptr(Replay) replay = NULL;
    struct store_coverage coverage;
    int more = 1;

    assert_works(replay_open(*state,
                             (struct replay_faults){.worker_silent_until_ns = 8 * NS_PER_SECOND},
                             &replay, &error));
    while (replay->now_ns < replay->start_ns + 6 * NS_PER_SECOND)
        assert_works(replay_step(replay, &error));
    assert_int_equal(pending_flush(&replay->ingest, replay->now_ns, true), 0);
    uint64_t stored = query_now(replay, &coverage);
    uint64_t all = count_recorded(*state, RECORD_CPU);

    assert_true(coverage.pending_share > 0.9 && coverage.lost_share == 0);
    assert_float_equal(coverage.pending_share, (double)(all - stored) / (double)all, 0.02);
    while (more)
        assert_works(more = replay_step(replay, &error));
    assert_int_equal(query_now(replay, &coverage), all);
    assert_true(coverage.pending_share == 0 && coverage.lost_share == 0);
}

static void a_long_wait_whose_last_sample_was_lost_still_ends_on_time(void **state)
{
    g_auto(Run) run =
        play(*state, (struct replay_faults){.full_for = 1 << RECORD_WAIT, .full = {0, UINT64_MAX}});

    assert_within(sum_samples(&run, KIND_OFFCPU, "idler", "*;await_byte;*").amount,
                  sum_activity(&run, "idler").counters.sleeping_ns, NS_PER_MS);
    assert_int_equal(stored_losses(&run, LOST_WAIT_SAMPLES), count_recorded(*state, RECORD_WAIT));
}

static void lost_thread_reports_are_counted_and_cost_no_more_than_their_buckets(void **state)
{
    g_auto(Run) run =
        play(*state, (struct replay_faults){.full_for = 1 << RECORD_THREAD,
                                            .full = {NS_PER_SECOND, 2 * NS_PER_SECOND}});
    struct sum consumer = sum_activity(&run, "consumer");

    assert_true(stored_losses(&run, LOST_THREAD_REPORTS) > 0);
    assert_in_range(consumer.amount, consumer.lifetime_ns - 2 * NS_PER_SECOND,
                    consumer.lifetime_ns + 20 * NS_PER_MS);
    assert_cpu_profile(&run);
}

static void a_recording_of_another_layout_is_refused_with_the_remedy(void **state)
{
    g_autoptr(GByteArray) stale = g_byte_array_new();
    g_autofree char *path = NULL;
    GBytes *loaded;
    struct error error;

    close(g_file_open_tmp(NULL, &path, NULL));
    recording_add(stale, ENTRY_SETTINGS, 0, &(struct recorded_settings){recording_layout() + 1},
                  sizeof(struct recorded_settings));
    assert_int_equal(recording_save(stale, path, &error), 0);
    assert_int_equal(recording_load(path, &loaded, &error), -ESTALE);
    assert_non_null(strstr(error.message, "make recording"));
    unlink(path);
}

static void the_recording_holds_no_path_of_the_machine_that_made_it(void **state)
{
    g_autoptr(GRegex) path =
        g_regex_new("/(home|root|usr|tmp|sys|opt|var|work|build)/", G_REGEX_RAW, 0, NULL);
    size_t size_bytes;
    const char *bytes = g_bytes_get_data(*state, &size_bytes);

    assert_false(g_regex_match_full(path, bytes, (gssize)size_bytes, 0, 0, NULL, NULL));
}

static int load(void **state)
{
    assert_works(recording_load(RECORDING_PATH, (GBytes **)state, &error));
    return 0;
}

static int unload(void **state)
{
    g_bytes_unref(*state);
    return 0;
}

static void the_recording_is_of_x86_64(void **state)
{
    skip();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_gives_the_known_answers_and_seals_on_time),
        cmocka_unit_test(late_names_hold_the_seal_back_and_change_no_answer),
        cmocka_unit_test(a_silent_worker_costs_names_but_no_samples_and_sealing_goes_on),
        cmocka_unit_test(a_reader_that_drains_only_to_seal_changes_no_answer),
        cmocka_unit_test(a_drain_in_slices_changes_no_answer),
        cmocka_unit_test(samples_that_meet_a_full_ring_are_counted_as_lost),
        cmocka_unit_test(a_wait_whose_waker_was_lost_is_stored_with_an_unknown_waker),
        cmocka_unit_test(samples_that_wait_for_names_are_pending_until_they_are_stored),
        cmocka_unit_test(a_long_wait_whose_last_sample_was_lost_still_ends_on_time),
        cmocka_unit_test(lost_thread_reports_are_counted_and_cost_no_more_than_their_buckets),
        cmocka_unit_test(a_recording_of_another_layout_is_refused_with_the_remedy),
        cmocka_unit_test(the_recording_holds_no_path_of_the_machine_that_made_it),
    };
    const struct CMUnitTest elsewhere[] = {cmocka_unit_test(the_recording_is_of_x86_64)};

    if (argc > 1 && g_str_equal(argv[1], WORKER_COMMAND))
        return worker_serve(PROTOCOL_SOCKET_FD) < 0;
    if (WALK_REGISTERS != 16)
        return cmocka_run_group_tests(elsewhere, NULL, NULL);
    return cmocka_run_group_tests(tests, load, unload);
}
