/* What is recorded comes back: by range, by selection, while it is written and after a restart. */
#include "rig.h"

static const struct store_thread worker = {1, 7, "worker-1"};

static void a_flush_shows_the_open_bucket_once(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig_open(rig, AT(3));
    rig_tick(rig, 1, AT(4), "main;parse");
    assert_int_equal(store_writer_flush(rig->writer, AT(4.5)), 0);
    assert_folded(path, T0, FOREVER, "", "web;main;parse 1");
    rig_tick(rig, 1, AT(5), "main;parse");
    rig_tick(rig, 2, AT(11), "main");
    store_writer_flush(rig->writer, AT(12));
    store_writer_flush(rig->writer, AT(12));
    assert_folded(path, T0, FOREVER, "", "db;main 1\nweb;main;parse 2");
    assert_int_equal(read_info(path).watermark_ns, AT(3));
    assert_int_equal(read_info(path).newest_ns, AT(12));
    rig_advance(rig, AT(15));
    assert_int_equal(read_info(path).watermark_ns, AT(10));
    assert_folded(path, AT(4.001), AT(11), "", "web;main;parse 1");
}

static void history_and_process_ids_survive_a_restart(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig_open(rig, T0);
    rig_tick(rig, 2, AT(1), "main;a");
    assert_int_equal(store_writer_stop(rig->writer, AT(2), STORE_EVENT_STOPPED), 0);
    rig_close(rig);
    rig_open(rig, AT(5));
    rig_tick(rig, 2, AT(6), "main;a");
    store_writer_flush(rig->writer, AT(7));
    rig_close(rig);
    rig_open(rig, AT(9));
    store_writer_stop(rig->writer, AT(20), STORE_EVENT_PAUSED);
    assert_folded(path, T0, FOREVER, "process=2", "db;main;a 2");
    assert_int_equal(shell_number(path, "SELECT max(id) FROM stacks"), 2);
    assert_gaps(path, AT(-5), AT(30), "no history -5-0, stopped 2-5, crashed 7-9, paused 20-30");
}

static void selections_choose_processes_and_threads(void **state)
{
    static const char *const cases[][2] = {
        {"pid=102", "db;b 1"},
        {"comm=web&comm=db", "db;b 1\nweb;a 2"},
        {"comm=web&pid=102", ""},
        {"exe=/bin/web", "web;a 2"},
        {"cgroup=/app.slice", "web;a 2"},
        {"cgroup=/sys/fs/cgroup/unified/app.slice2/", "db;b 1"},
        {"cgroup=/", "db;b 1\nweb;a 2"},
        {"unit=web", "web;a 2"},
        {"unit=we", ""},
        {"container=abcd", "db;b 1"},
        {"process=x", ""},
        {"host=elsewhere", ""},
        {"thread=^work", "web;a 1"},
        {"pid=101&group=thread", "web;main;a 1\nweb;worker-1;a 1"},
        {"thread=work&group=pool", "web;worker-*;a 1"},
    };
    struct rig *rig = *state;

    rig_open(rig, T0);
    rig_tick(rig, 1, AT(1), "a");
    rig_tick(rig, 2, AT(2), "b");
    rig_sample(
        rig, (struct store_sample){worker, .time_ns = AT(3), .count = 1, .amount = PERIOD_NS}, "a");
    /* From a bucket, a minute and an hour. */
    for (int64_t now_ns = AT(10); now_ns < AT(7200); now_ns += 20 * (now_ns - T0)) {
        rig_advance(rig, now_ns);
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
            assert_folded(rig->options.path, T0, FOREVER, cases[i][0], cases[i][1]);
    }
}

static void each_range_gets_its_share_of_a_wait(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig_open(rig, T0);
    rig_sample(rig,
               (struct store_sample){worker, .kind = KIND_OFFCPU, AT(8), 15 * NS_PER_SECOND, 1,
                                     15 * NS_PER_SECOND, STATE_UNINTERRUPTIBLE, REASON_DISK},
               "read");
    rig_wait(rig,
             (struct store_wait){{2, 8, "t"}, .start_ns = AT(-100), STATE_SLEEPING, REASON_LOCK},
             "lock");
    store_writer_flush(rig->writer, AT(25));
    assert_folded(path, T0, FOREVER, "kind=offcpu", "db;lock 25000000\nweb;read 15000000");
    assert_folded(path, AT(9), AT(12.5), "kind=offcpu", "db;lock 3500000\nweb;read 3500000");
    assert_folded(path, T0, FOREVER, "kind=offcpu&state=sleeping", "db;lock 25000000");
    assert_folded(path, T0, FOREVER, "kind=offcpu&reason=disk&weight=count", "web;read 1");
    assert_true(
        store_writer_wait_end(rig->writer, &(struct store_thread){2, 8}, STORE_WAIT_STACK, AT(26)));
    assert_false(store_writer_wait_end(rig->writer, &worker, STORE_WAIT_STACK, AT(26)));
    rig_tick(rig, 2, AT(27), "run");
    rig_advance(rig, AT(70));
    assert_folded(path, T0, FOREVER, "kind=wall&pid=102", "db;lock 26000000\ndb;run 10000");
}

static void note_blocked(void *context, const struct stored_sample *sample)
{
    g_string_append_printf(context, "%u since %.0f", sample->thread.tid,
                           (sample->from_ns - T0) / 1e9);
}

static void a_blocked_thread_shows_until_its_process_exits(void **state)
{
    struct rig *rig = *state;
    g_autoptr(GString) seen = g_string_new(NULL);

    rig_open(rig, T0);
    rig_wait(rig, (struct store_wait){worker, .start_ns = AT(2)}, "lock");
    rig_advance(rig, AT(200));
    store_writer_process(rig->writer, 1,
                         &(struct store_process){101, .exited_ns = AT(205), true, "web"});
    rig_advance(rig, AT(220));
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);

    for (int64_t end_ns = AT(200); end_ns < AT(220); end_ns += 10 * NS_PER_SECOND) {
        g_autoptr(Selection) selection = select_range(AT(190), end_ns, "");

        store_read_blocked(reader, &(struct store_query){selection}, note_blocked, seen, NULL);
    }
    assert_string_equal(seen->str, "7 since 2");
    assert_folded(rig->options.path, T0, FOREVER, "kind=offcpu", "web;lock 203000000");
    assert_int_equal(shell_number(rig->options.path, "SELECT value FROM events WHERE kind = 9"),
                     101);
}

static void an_exit_that_is_known_first_neither_lengthens_nor_loses_a_wait(void **state)
{
    struct rig *rig = *state;
    struct store_thread late = worker;
    struct store_thread stuck = worker;

    late.tid++;
    stuck.tid += 2;
    rig_open(rig, T0);
    rig_wait(rig, (struct store_wait){worker, .start_ns = AT(2)}, "lock");
    rig_advance(rig, AT(200));
    store_writer_process(rig->writer, 1,
                         &(struct store_process){101, .exited_ns = AT(208), .name = "web"});
    store_writer_wait_end(rig->writer, &worker, STORE_WAIT_STACK, AT(203));
    rig_wait(rig, (struct store_wait){late, .start_ns = AT(201)}, "read");
    store_writer_wait_end(rig->writer, &late, STORE_WAIT_STACK, AT(205));
    rig_wait(rig, (struct store_wait){stuck, .start_ns = AT(202)}, "write");
    store_writer_wait_end(rig->writer, &stuck, STORE_WAIT_STACK, AT(209));
    rig_advance(rig, AT(220));
    assert_folded(rig->options.path, T0, FOREVER, "kind=offcpu",
                  "web;lock 201000000\nweb;read 4000000\nweb;write 6000000");
}

static void idle_threads_cost_no_rows_yet_their_time_adds_up(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    const char *rows =
        "SELECT (SELECT count(*) FROM counter_rows) + (SELECT count(*) FROM packs) + "
        "(SELECT count(*) FROM waits)";

    rig_open(rig, T0);
    for (uint32_t tid = 1; tid <= 100; tid++)
        rig_wait(rig, (struct store_wait){{1, tid, "idle"}, STORE_WAIT_COUNTERS, .start_ns = T0},
                 "");
    rig_advance(rig, AT(3600));
    int64_t after_an_hour = shell_number(path, rows);

    rig_advance(rig, AT(3 * 3600));
    assert_int_equal(after_an_hour, 300);
    assert_int_equal(shell_number(path, rows), after_an_hour);
    assert_int_equal(read_totals(path, AT(17.5), AT(9000), "").counters.sleeping_ns,
                     100 * (AT(9000) - AT(17.5)));
    assert_int_equal(
        shell_number(path, "SELECT sum(sleeping_ns) FROM threads WHERE tier = 'minute'"),
        100 * 3 * NS_PER_HOUR);
}

static void idle_threads_can_be_hidden(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    for (uint32_t tid = 1; tid <= 2; tid++) {
        struct store_thread thread = {1, tid, tid == 1 ? "poller" : "worker"};

        rig_wait(rig, (struct store_wait){thread, .start_ns = AT(59)}, thread.name);
        store_writer_activity(rig->writer,
                              &(struct store_activity){thread,
                                                       T0,
                                                       AT(10),
                                                       {.on_cpu_ns = tid == 1 ? 1000 : 1000000000,
                                                        .sleeping_ns = 9 * NS_PER_SECOND}});
    }
    rig_advance(rig, AT(60));
    assert_folded(rig->options.path, T0, AT(60), "kind=offcpu&hide_idle=1", "web;worker 1000000");
    assert_folded(rig->options.path, AT(1), AT(60), "kind=offcpu&hide_idle=1",
                  "web;worker 1000000");
}

static void a_lower_rate_keeps_weights_right(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    rig_tick(rig, 1, AT(1), "fast");
    store_writer_event(rig->writer, &(struct store_event){AT(5), STORE_EVENT_RATE, 25});
    for (int second = 6; second < 20; second += 10)
        rig_sample(rig,
                   (struct store_sample){worker, .time_ns = AT(second), .count = 1,
                                         .amount = 4 * PERIOD_NS},
                   "slow");
    rig_advance(rig, AT(60));
    assert_folded(rig->options.path, T0, AT(60), "", "web;fast 1\nweb;slow 8");
    assert_folded(rig->options.path, AT(10), AT(60), "", "web;slow 1");
}

static void losses_are_a_share_of_their_kind(void **state)
{
    struct rig *rig = *state;
    struct store_coverage coverage;

    rig_open(rig, T0);
    for (int i = 0; i < 30; i++) {
        rig_tick(rig, 1, AT(i), "a");
        store_writer_flush(rig->writer, AT(i + 0.5));
    }
    store_writer_loss(rig->writer, AT(30), "cpu_ring_full", 10);
    store_writer_loss(rig->writer, AT(31), "offcpu_ring_full", 500);
    rig_advance(rig, AT(60));
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(Selection) selection = select_range(T0, AT(60), "");

    assert_int_equal(store_read_coverage(reader, &(struct store_query){selection}, &coverage, NULL),
                     0);
    assert_float_equal(coverage.lost_share, 0.25, 1e-6);
    assert_gaps(rig->options.path, T0, AT(60), "cpu_ring_full 10");
}

static void a_late_record_leaves_sealed_time_as_it_was(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    rig_advance(rig, AT(10));
    rig_tick(rig, 1, AT(9), "late");
    rig_tick(rig, 1, AT(-1), "before the start");
    rig_tick(rig, 1, FOREVER, "absurd");
    store_writer_stop(rig->writer, AT(10), STORE_EVENT_STOPPED);
    assert_folded(rig->options.path, 0, AT(10), "", "");
    assert_folded(rig->options.path, AT(10), INT64_MAX, "", "web;late 1");
    assert_int_equal(rig_status(rig).late_records, 1);
    assert_int_equal(rig_status(rig).dropped_records, 2);
}

static void names_become_valid_text(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    rig_sample(rig,
               (struct store_sample){
                   {3, 1, "');-- \xc3"}, .time_ns = AT(1), .count = 1, .amount = PERIOD_NS},
               "");
    rig_advance(rig, AT(10));
    assert_folded(rig->options.path, T0, AT(10), "group=thread", "[unknown];');-- \xef\xbf\xbd 1");
}

static void a_cursor_meets_each_sealed_bucket_once(void **state)
{
    struct rig *rig = *state;
    struct store_bucket bucket = {0};
    g_autoptr(GString) seen = g_string_new(NULL);

    rig_open(rig, AT(45));
    rig_advance(rig, AT(70));
    store_writer_stop(rig->writer, AT(72), STORE_EVENT_CLOCK_STEP);
    store_writer_start(rig->writer, AT(8), 100);
    rig_advance(rig, AT(10));
    store_writer_flush(rig->writer, AT(15));
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);

    while (store_next_bucket(reader, bucket.id, &bucket, NULL) == 1)
        g_string_append_printf(seen, "%.0f-%.0f ", (bucket.from_ns - T0) / 1e9,
                               (bucket.to_ns - T0) / 1e9);
    assert_string_equal(seen->str, "45-50 50-60 60-70 70-72 8-10 ");
}

static void a_query_ends_at_its_deadline(void **state)
{
    struct rig *rig = *state;
    g_autoptr(StoreReader) reader = NULL;
    g_autoptr(Selection) selection = select_range(T0, AT(10), "");
    g_autoptr(Profile) profile = profile_new();
    struct error error;

    rig_open(rig, T0);
    rig_advance(rig, AT(10));
    assert_int_equal(store_reader_open(rig->options.path, 1, &reader, NULL), 0);
    assert_int_equal(store_read_profile(reader, &(struct store_query){selection}, profile, &error),
                     -ETIMEDOUT);
    assert_non_null(strstr(error.message, "shorter range"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_flush_shows_the_open_bucket_once),
        RIG_TEST(history_and_process_ids_survive_a_restart),
        RIG_TEST(selections_choose_processes_and_threads),
        RIG_TEST(each_range_gets_its_share_of_a_wait),
        RIG_TEST(a_blocked_thread_shows_until_its_process_exits),
        RIG_TEST(an_exit_that_is_known_first_neither_lengthens_nor_loses_a_wait),
        RIG_TEST(idle_threads_cost_no_rows_yet_their_time_adds_up),
        RIG_TEST(idle_threads_can_be_hidden),
        RIG_TEST(a_lower_rate_keeps_weights_right),
        RIG_TEST(losses_are_a_share_of_their_kind),
        RIG_TEST(a_late_record_leaves_sealed_time_as_it_was),
        RIG_TEST(names_become_valid_text),
        RIG_TEST(a_cursor_meets_each_sealed_bucket_once),
        RIG_TEST(a_query_ends_at_its_deadline),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
