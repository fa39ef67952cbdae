/* Each rule speaks on enough evidence, and is silent just short of it. */
#include "troubles.h"

static const struct span ten = {0, 10};
static const struct wait_object database = {OBJECT_SOCKET, "10.0.0.7:5432", ""};
static const struct wait_object cache_lock = {OBJECT_LOCK, "cache_lock", ""};

#define SERVING "main;aeMain;"

static int set_up(void **state)
{
    *state = scene_new();
    return 0;
}

static void a_neighbour_is_named_on_enough_samples(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");
    struct store_thread hog = trouble_process(*state, 20, "hog");

    trouble_count(*state, shop, ten, 0, 6);
    trouble_run(*state, shop, ten, SERVING "serve", 1);
    trouble_count(*state, hog, ten, 9, 1);
    trouble_delay(*state, shop, hog, ten, 600, 6);
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "neighbour:delay", "A neighbour, hog (PID 20)");
    trouble_expect(*state, "", "neighbour:delay", "shop queued");
    trouble_expect(*state, "pid=20", "", NULL);
}

static void three_samples_accuse_nobody(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");
    struct store_thread peer = trouble_process(*state, 20, "peer");

    trouble_count(*state, shop, (struct span){0, 1}, 0.04, 0.96);
    trouble_count(*state, peer, (struct span){0, 1}, 0.9, 0.1);
    trouble_delay(*state, shop, peer, (struct span){0, 1}, 3, 0.537);
    scene_finish(*state, 1);
    trouble_expect(*state, "pid=10", "saturated:delay", "96% of the time");
}

static void a_process_that_hardly_ran_is_no_neighbour(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");
    struct store_thread peer = trouble_process(*state, 20, "peer");

    trouble_count(*state, shop, ten, 0.4, 9.6);
    trouble_count(*state, peer, ten, 0.095, 0);
    trouble_delay(*state, shop, peer, ten, 300, 5.4);
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "saturated:delay", "no single process");
}

static void equal_peers_saturate_a_cpu(void **state)
{
    enum {
        PEERS = 28
    };
    struct store_thread first = trouble_process(*state, 100, "peer");

    trouble_count(*state, first, ten, 10.0 / PEERS, 10 - 10.0 / PEERS);
    for (uint32_t pid = 101; pid < 100 + PEERS; pid++) {
        struct store_thread peer = trouble_process(*state, pid, "peer");

        trouble_count(*state, peer, ten, 10.0 / PEERS, 10 - 10.0 / PEERS);
        trouble_delay(*state, first, peer, ten, 30, 10.0 / PEERS);
        trouble_delay(*state, peer, first, ten, 800, 9);
    }
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=100", "saturated:delay", "27 others of its name");
    trouble_expect(*state, "comm=peer", "saturated:delay", "behind its own threads");
}

static void brief_queues_of_a_quiet_service_are_no_trouble(void **state)
{
    trouble_count(*state, trouble_process(*state, 10, "shop"), ten, 0.3, 0.7);
    trouble_count(*state, trouble_process(*state, 20, "quiet"), ten, 0.1, 0.2);
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "saturated:remark", NULL);
    trouble_expect(*state, "pid=20", "", NULL);
}

static void bursts_of_a_programs_own_threads_are_a_remark(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");

    trouble_count(*state, shop, ten, 2, 3);
    trouble_delay(*state, shop, shop, ten, 900, 3);
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "saturated:remark", "behind its own threads");
}

static void run_once(struct scene *scene, struct store_process about)
{
    about.exited_ns = about.started_ns + 40 * NS_PER_MS;
    about.exe = "/usr/bin/dash";
    store_writer_process(scene->writer, about.pid, &about);
    store_writer_activity(scene->writer, &(struct store_activity){{about.pid, about.pid, "sh"},
                                                                  about.started_ns,
                                                                  about.exited_ns,
                                                                  {20 * NS_PER_MS}});
}

static void a_storm_is_blamed_on_its_script_and_parent_at_its_own_rate(void **state)
{
    trouble_count(*state, trouble_process(*state, 10, "monitor"), ten, 0.01, 0);
    trouble_count(*state, trouble_process(*state, 20, "cron"), ten, 0.01, 0);
    for (uint32_t i = 0; i < 70; i++) {
        run_once(*state, (struct store_process){1000 + i, 10, scene_ns(1 + i / 10.0),
                                                .name = "poll.sh", .parent_name = "monitor"});
        run_once(*state, (struct store_process){2000 + i, 1000 + i, scene_ns(1 + i / 10.0),
                                                .name = "grep", .parent_name = "poll.sh"});
    }
    run_once(*state, (struct store_process){3000, 20, scene_ns(9), .name = "backup.sh",
                                            .parent_name = "cron"});
    scene_finish(*state, 300);
    for (int i = 0; i < 2; i++)
        trouble_expect(
            *state, i ? "" : "from=@0&to=@20", "storm:delay",
            "monitor (PID 10) started poll.sh 70 times in 6.94 s, 10.1 a second. With 70");
    trouble_expect(*state, "pid=10", "storm:delay", NULL);
    trouble_expect(*state, "pid=20", "", NULL);
}

static void a_peer_is_trouble_if_it_is_slow_and_a_remark_if_it_is_quick(void **state)
{
    static const unsigned waits_each[] = {1, 100};

    for (uint32_t i = 0; i < G_N_ELEMENTS(waits_each); i++) {
        struct store_thread thread = trouble_process(*state, 10 + i, i ? "quick" : "slow");

        trouble_count(*state, thread, ten, 1, 0);
        trouble_stall(
            *state, thread, ten,
            (struct stalls_at){"main;query", REASON_NETWORK, &database, 40, waits_each[i], 4});
    }
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "downstream:delay",
                   "10.0.0.7:5432, 100 ms at a time, in query");
    trouble_expect(*state, "pid=11", "downstream:remark", "1 ms at a time");
    trouble_expect(*state, "", "downstream:delay", "Threads of slow");
}

static void a_quick_peer_that_was_quicker_is_trouble(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");

    for (int i = 0; i < 2; i++) {
        struct span span = {10 * i, 10 * i + 10};

        trouble_count(*state, shop, span, 1, 0);
        trouble_stall(
            *state, shop, span,
            (struct stalls_at){"main;query", REASON_NETWORK, &database, 40, 50, i ? 8 : 1});
    }
    scene_finish(*state, 20);
    trouble_expect(*state, "pid=10&from=@10&to=@20", "downstream:delay",
                   "Earlier, such a wait took 500");
}

static void a_few_samples_of_brief_waits_say_nothing(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");

    trouble_count(*state, shop, ten, 1, 0);
    trouble_stall(*state, shop, ten,
                  (struct stalls_at){"main;save", REASON_LOCK, &cache_lock, 3, 1000, 6});
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10&from=@0&to=@10", "", NULL);
}

static void stalls_never_exceed_the_time_that_threads_were_blocked(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");

    trouble_count(*state, shop, ten, 4, 0);
    trouble_stall(*state, shop, ten,
                  (struct stalls_at){"main;save", REASON_LOCK, &cache_lock, 50, 1, 30});
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "lock:delay",
                   "waited 6 s for the lock cache_lock in save, 60%");
}

static void a_lock_that_is_held_through_a_call_is_one_finding(void **state)
{
    struct store_thread waiter = trouble_process(*state, 10, "shop");
    struct store_thread holder = {10, 11, "holder"};

    trouble_count(*state, waiter, ten, 0.1, 0);
    trouble_count(*state, holder, ten, 0.1, 0);
    trouble_stall(*state, waiter, ten,
                  (struct stalls_at){"main;save", REASON_LOCK, &cache_lock, 50, 1, 9});
    trouble_stall(*state, holder, ten,
                  (struct stalls_at){"main;save", REASON_NETWORK, &database, 50, 1, 9.5});
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "lock:delay", "cache_lock");
}

static void the_gil_and_a_sleep_in_a_request_are_found_and_ranked_by_time(void **state)
{
    static const struct wait_object gil = {OBJECT_LOCK, "GIL", ""};
    struct store_thread report = trouble_process(*state, 10, "report");
    struct store_thread mailer = trouble_process(*state, 20, "mailer");

    trouble_count(*state, report, ten, 1, 0);
    trouble_count(*state, mailer, ten, 1, 0);
    trouble_stall(*state, report, ten, (struct stalls_at){"main;draw", REASON_GIL, &gil, 50, 1, 4});
    trouble_stall(*state, mailer, ten,
                  (struct stalls_at){"main;retry", REASON_SLEEP, NULL, 8, 1, 8});
    scene_finish(*state, 10);
    trouble_expect(*state, "", "stall:delay gil:delay", "a sleep, 1 s at a time, in retry");
}

static void a_server_at_its_limit_is_busy_and_a_batch_job_is_not(void **state)
{
    trouble_run(*state, trouble_process(*state, 10, "cache"), ten, SERVING "keys;match;?", 9.5);
    trouble_run(*state, trouble_process(*state, 20, "batch"), ten, "main;sort", 10);
    trouble_run(*state, trouble_process(*state, 30, "calm"), ten, SERVING "get", 6);
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "busy:delay unnamed:remark",
                   "100% of its CPU time is in match, under keys < aeMain < main.");
    trouble_expect(*state, "pid=20&pid=30", "", NULL);
}

static void serve(struct scene *scene, struct store_thread thread, double from, double load,
                  double pricing)
{
    struct span span = {from, from + 10};

    trouble_run(scene, thread, span, SERVING "parse", load);
    trouble_run(scene, thread, span, SERVING "render", load);
    trouble_run(scene, thread, span, SERVING "price", load * pricing);
}

static void one_function_that_grew_is_a_regression_and_more_traffic_is_not(void **state)
{
    struct store_thread shop = trouble_process(*state, 10, "shop");

    serve(*state, shop, 0, 0.2, 1);
    serve(*state, shop, 10, 1, 1);
    serve(*state, shop, 20, 1, 4);
    scene_finish(*state, 30);
    trouble_expect(*state, "pid=10&from=@10&to=@20", "", NULL);
    trouble_expect(*state, "pid=10&from=@20&to=@30", "regression:delay",
                   "price now takes 0.40 cores, 67% of the CPU time, where earlier it took 0.10");
    trouble_expect(*state, "from=@20&to=@30", "", NULL);
}

static void goroutines_count_only_while_they_have_a_request(void **state)
{
    static const char *const stacks[] = {
        "net/http.serverHandler.ServeHTTP;main.checkout;database/sql.(*DB).conn",
        "main.worker;runtime.chanrecv",
        "net/http.serverHandler.ServeHTTP;main.feed;net/websocket.Read",
    };
    struct store_thread shop = trouble_process(*state, 10, "shop");

    trouble_count(*state, shop, ten, 0.5, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
        store_writer_sample(
            ((struct scene *)*state)->writer,
            &(struct store_sample){(struct store_thread){10, 0, "goroutines"},
                                   scene_stack(stacks[i]), KIND_TASKS, scene_ns(5), .count = 100,
                                   .amount = (i + 1) * 100 * NS_PER_SECOND, .state = STATE_SLEEPING,
                                   .reason = REASON_CHANNEL});
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "stall:delay",
                   "a connection of their pool in main.checkout, 10.0 of them");
}

static void workers_that_were_all_killed_are_one_finding(void **state)
{
    for (uint32_t pid = 10; pid < 13; pid++) {
        store_writer_process(
            ((struct scene *)*state)->writer, pid,
            &(struct store_process){pid, 1, scene_ns(0), scene_ns(9), true, "shop"});
        trouble_count(*state, (struct store_thread){pid, pid, "shop"}, (struct span){0, 9}, 1, 0);
    }
    scene_finish(*state, 10);
    trouble_expect(*state, "", "oom_kill:failure", "The same goes for 2 more");
}

static void a_language_that_is_not_read_gets_no_advice_on_symbols(void **state)
{
    store_writer_process(((struct scene *)*state)->writer, 10,
                         &(struct store_process){10, .name = "ruby",
                                                 .note = NOTE_UNSUPPORTED "Ruby 2.7 is too old"});
    trouble_run(*state, (struct store_thread){10, 10, "ruby"}, ten, "main;?", 5);
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "unsupported:remark", "Ruby 2.7 is too old");
}

static void a_stopped_process_is_a_failure_if_it_was_asked_about(void **state)
{
    struct store_thread editor = trouble_process(*state, 10, "editor");

    trouble_count(*state, editor, ten, 0.1, 0);
    store_writer_wait_begin(
        ((struct scene *)*state)->writer,
        &(struct store_wait){editor, STORE_WAIT_STACK,
                             scene_stack("main;get_signal_[k];do_signal_stop_[k]"), scene_ns(4),
                             STATE_SLEEPING, REASON_OTHER});
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "stopped:failure", "stopped for 6 s, by a signal");
    trouble_expect(*state, "", "stopped:remark", NULL);
}

static void brief_calls_are_trouble_once_they_leave_no_thread_idle(void **state)
{
    for (uint32_t i = 0; i < 2; i++) {
        struct store_thread thread = trouble_process(*state, 10 + i, i ? "calm" : "full");

        trouble_count(*state, thread, ten, 1, 0);
        scene_burn(*state, thread, "main;SyncWorker.handle_request;list", 0, 10, 100);
        trouble_stall(
            *state, thread, ten,
            (struct stalls_at){"main;list", REASON_NETWORK, &database, 40, 200, i ? 4 : 8.5});
    }
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "downstream:delay", "there were 800 a second");
    trouble_expect(*state, "pid=11", "downstream:remark", NULL);
}

static void add_polls(struct scene *scene, struct store_thread thread,
                      const struct wait_object *object, double seconds)
{
    store_writer_sample(scene->writer,
                        &(struct store_sample){thread, scene_stack("main;epoll_wait"), KIND_OFFCPU,
                                               scene_ns(5), .count = 40,
                                               .amount = (uint64_t)(seconds * NS_PER_SECOND),
                                               .state = STATE_SLEEPING, .reason = REASON_POLL,
                                               .object = object, .purpose = PURPOSE_IDLE});
}

static void a_loop_that_only_its_peer_wakes_waits_for_that_peer(void **state)
{
    static const char *const names[] = {"held", "calm", "subscriber"};
    static const struct wait_object peers[] = {{OBJECT_SOCKET, "[::1]:1", ""},
                                               {OBJECT_SOCKET, "[::1]:2", ""},
                                               {OBJECT_SOCKET, "[::1]:3", ""}};
    static const struct wait_object clients[] = {{OBJECT_SOCKET, "*:80", OBJECT_ACCEPTED},
                                                 {OBJECT_SOCKET, "*:81", OBJECT_ACCEPTED}};

    for (uint32_t i = 0; i < G_N_ELEMENTS(names); i++) {
        struct store_thread thread = trouble_process(*state, 10 + i, names[i]);

        trouble_count(*state, thread, ten, 0.5, 0);
        add_polls(*state, thread, &peers[i], 6);
        if (i < G_N_ELEMENTS(clients))
            add_polls(*state, thread, &clients[i], i ? 3 : 0.1);
    }
    scene_finish(*state, 10);
    trouble_expect(*state, "pid=10", "downstream:delay", "nothing to do but wait for [::1]:1");
    trouble_expect(*state, "pid=11", "", NULL);
    trouble_expect(*state, "pid=12", "downstream:remark", NULL);
}

static void trouble_that_has_just_begun_is_not_lost_in_a_long_range(void **state)
{
    struct store_thread cache = trouble_process(*state, 10, "cache");

    for (int second = 0; second < 300; second += 10)
        trouble_run(*state, cache, (struct span){second, second + 10},
                    second < 270 ? SERVING "get" : SERVING "keys", second < 270 ? 0.1 : 9.8);
    scene_finish(*state, 300);
    trouble_expect(*state, "from=@0&to=@300", "busy:delay",
                   "In the last 30 s of the range: A thread");
    trouble_expect(*state, "from=@0&to=@270", "", NULL);

    json_auto_t *why = scene_json(*state, "why", "from=@0&to=@300");

    assert_holds(json_string_value(at(why, "findings.0.command")), "--from 1700000310 ");
}

#define RULE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, scene_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(a_neighbour_is_named_on_enough_samples),
        RULE_TEST(three_samples_accuse_nobody),
        RULE_TEST(a_process_that_hardly_ran_is_no_neighbour),
        RULE_TEST(equal_peers_saturate_a_cpu),
        RULE_TEST(brief_queues_of_a_quiet_service_are_no_trouble),
        RULE_TEST(bursts_of_a_programs_own_threads_are_a_remark),
        RULE_TEST(a_storm_is_blamed_on_its_script_and_parent_at_its_own_rate),
        RULE_TEST(a_peer_is_trouble_if_it_is_slow_and_a_remark_if_it_is_quick),
        RULE_TEST(a_quick_peer_that_was_quicker_is_trouble),
        RULE_TEST(a_few_samples_of_brief_waits_say_nothing),
        RULE_TEST(stalls_never_exceed_the_time_that_threads_were_blocked),
        RULE_TEST(a_lock_that_is_held_through_a_call_is_one_finding),
        RULE_TEST(the_gil_and_a_sleep_in_a_request_are_found_and_ranked_by_time),
        RULE_TEST(a_server_at_its_limit_is_busy_and_a_batch_job_is_not),
        RULE_TEST(one_function_that_grew_is_a_regression_and_more_traffic_is_not),
        RULE_TEST(goroutines_count_only_while_they_have_a_request),
        RULE_TEST(workers_that_were_all_killed_are_one_finding),
        RULE_TEST(a_language_that_is_not_read_gets_no_advice_on_symbols),
        RULE_TEST(a_stopped_process_is_a_failure_if_it_was_asked_about),
        RULE_TEST(brief_calls_are_trouble_once_they_leave_no_thread_idle),
        RULE_TEST(a_loop_that_only_its_peer_wakes_waits_for_that_peer),
        RULE_TEST(trouble_that_has_just_begun_is_not_lost_in_a_long_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
