/* Single waits: `stalls`, `trace`, `tid` and `min_wait`, on a store in which each is known. */
#include "scene.h"

#define MS(count) ((int64_t)((count)*NS_PER_MS))
#define LOCKING "main;save;flock;schedule_[k]"

enum {
    CROWD = 100,
    CROWD_SAMPLES = 700
};

static const struct store_thread server = {1, 11, "node"};
static const struct store_thread helper = {1, 12, "node"};
static const struct store_thread other = {1, 13, "node"};
static const struct wait_object lock_file = {OBJECT_LOCK, "/run/orders.lock", "sda1"};

/* A wait for the lock that `waker` ends. It is sampled if it weighs more than its length. */
static void add_wait(struct scene *scene, double second, double ms, double weight_ms,
                     struct store_thread waker)
{
    struct store_stack stack = scene_stack(LOCKING);
    uint64_t count = (uint64_t)(weight_ms / ms);
    store_writer_sample(scene->writer,
                        &(struct store_sample){server, stack, KIND_OFFCPU, scene_ns(second),
                                               weight_ms > ms ? 0 : MS(ms), count, MS(weight_ms),
                                               STATE_SLEEPING, REASON_LOCK,
                                               .wait_ns = weight_ms > ms ? MS(ms) : 0,
                                               .object = &lock_file, .purpose = PURPOSE_STALLED});
    store_writer_wakeup(scene->writer,
                        &(struct store_wakeup){server, stack, REASON_LOCK, STORE_WAKER_TASK, waker,
                                               scene_stack("main;compact;flock"),
                                               scene_ns(second) + MS(ms), count, MS(weight_ms),
                                               .object = &lock_file, .purpose = PURPOSE_STALLED});
}

static void add_life(struct scene *scene, struct store_thread thread)
{
    store_writer_activity(
        scene->writer, &(struct store_activity){
                           thread, scene_ns(0), scene_ns(40), {MS(100), .sleeping_ns = MS(39900)}});
}

/* The two longest stalls cross edges of buckets. From second 35 a crowd takes many samples. */
static int set_up(void **state)
{
    struct scene *scene = *state = scene_new();
    store_writer_process(scene->writer, 1, &(struct store_process){11, 1, .name = "node"});
    store_writer_process(scene->writer, 2, &(struct store_process){100, 1, .name = "crowd"});
    add_life(scene, server);
    add_life(scene, helper);
    scene_burn(scene, server, "main;parse", 1, 1.1, 10);
    scene_burn(scene, helper, "main;compact", 1, 1.3, 30);
    add_wait(scene, 2, 2, 512, other);
    add_wait(scene, 3, 40, 40, helper);
    add_wait(scene, 4, 50, 50, other);
    add_wait(scene, 5, 60, 60, helper);
    add_wait(scene, 9.9, 300, 300, other);
    add_wait(scene, 19, 12000, 12000, helper);
    store_writer_wait_begin(
        scene->writer,
        &(struct store_wait){helper, STORE_WAIT_STACK, scene_stack("main;epoll_wait"), scene_ns(6),
                             STATE_SLEEPING, REASON_POLL, .purpose = PURPOSE_IDLE});
    for (uint32_t i = 0; i < CROWD; i++) {
        add_life(scene, (struct store_thread){2, 100 + i, "crowd"});
        scene_burn(scene, (struct store_thread){2, 100 + i, "crowd"}, "main;spin", 32, 39,
                   CROWD_SAMPLES);
    }
    scene_finish(scene, 40);
    return 0;
}

static void each_wait_is_listed_once_whole_and_with_its_own_waker(void **state)
{
    static const double expected[][3] = {{19, 12000, 12}, {9.9, 300, 13}, {5, 60, 12},
                                         {4, 50, 13},     {3, 40, 12},    {2, 2, 13}};
    json_auto_t *json = scene_json(*state, "stalls", "pid=11");
    assert_size(json, "stalls", G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        json_t *stall = json_array_get(at(json, "stalls"), i);
        assert_second(stall, "from", expected[i][0]);
        assert_number(stall, "wait_ns", MS(expected[i][1]));
        assert_int_equal(json_integer_value(at(stall, "waker.tid")), expected[i][2]);
        assert_text(stall, "object", "/run/orders.lock");
        assert_int_equal(json_is_true(at(stall, "sampled")), expected[i][1] == 2);
    }
    assert_number(json, "sampled_below_ns", MS(512));
    assert_number(json, "idle", 1);
}

static void a_range_that_cuts_a_wait_has_all_of_it(void **state)
{
    static const char *const ranges[] = {"from=@9&to=@9.95", "from=@10.1&to=@11",
                                         "from=@9.99&to=@10.01"};
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        json_auto_t *json = scene_json(*state, "stalls", ranges[i]);
        assert_size(json, "stalls", 1);
        assert_second(json, "stalls.0.from", 9.9);
        assert_number(json, "stalls.0.wait_ns", MS(300));
        assert_number(json, "stalls.0.waker.tid", 13);
    }
    json_auto_t *middle = scene_json(*state, "stalls", "from=@22&to=@23");
    assert_size(middle, "stalls", 1);
    assert_second(middle, "stalls.0.from", 19);
    json_auto_t *end = scene_json(*state, "stalls", "from=@22&to=@35");
    assert_size(end, "stalls", 1);
    assert_second(end, "stalls.0.from", 19);
}

static void waits_for_work_are_listed_only_when_asked_for(void **state)
{
    json_auto_t *json = scene_json(*state, "stalls", "hide_idle=0&limit=1");
    assert_text(json, "stalls.0.reason", "poll");
    assert_number(json, "stalls.0.wait_ns", MS(34000));
    assert_true(json_is_true(at(json, "stalls.0.at_least")));
    assert_number(json, "omitted", 6);
}

static void tid_and_min_wait_select_in_other_views(void **state)
{
    static const char *const cases[][2] = {
        {"tid=11", "node;main;parse 10\n"},
        {"tid=12", "node;main;compact 30\n"},
        {"tid=11&min_wait=300ms&exclude=kernel", "node;main;save;flock 12300000\n"},
        {"tid=11&min_wait=250ms&from=@10&to=@11&exclude=kernel", "node;main;save;flock 200000\n"},
        {"min_wait=20s", "node;main;epoll_wait 34000000\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *folded = scene_text(*state, "profile", cases[i][0]);
        assert_string_equal(folded, cases[i][1]);
    }
    scene_expect_refusal(*state, "wakers", "min_wait=1s", "min_wait");
}

static void a_cpuprofile_of_one_thread_keeps_the_wall_clock(void **state)
{
    json_auto_t *json = scene_json(*state, "profile", "tid=11&from=@0&to=@3&format=cpuprofile");
    json_int_t idle = json_integer_value(at(json, "samples.0"));
    json_int_t time_us[2] = {0};
    assert_text(json_array_get(at(json, "nodes"), idle - 1), "callFrame.functionName", "(idle)");
    assert_float_equal(json_number_value(at(json, "timeDeltas.1")), 1005000, 1000);
    for (size_t i = 0; i + 1 < json_array_size(at(json, "samples")); i++)
        time_us[json_integer_value(json_array_get(at(json, "samples"), i)) == idle] +=
            json_integer_value(json_array_get(at(json, "timeDeltas"), i + 1));
    assert_in_range(time_us[0], 99000, 101000);
    assert_int_equal(time_us[0] + time_us[1], 3000000);
}

static void a_trace_has_a_threads_spans_in_order(void **state)
{
    json_auto_t *json = scene_json(*state, "trace", "tid=11&from=@0&to=@11");
    json_t *spans = at(json, "threads.0.spans");
    assert_size(spans, "start_ns", 15);
    assert_int_equal(json_integer_value(at(spans, "length_ns.0")), 0);
    assert_number(spans, "weight_ns.0", MS(10));
    assert_number(spans, "length_ns.10", MS(2));
    assert_number(spans, "weight_ns.10", MS(512));
    assert_number(spans, "start_ns.14", MS(9900));
    assert_number(json_array_get(at(json, "wakers"), json_integer_value(at(spans, "waker.14"))),
                  "tid", 13);
    assert_text(json_array_get(at(json, "causes"), json_integer_value(at(spans, "cause.0"))),
                "state", "running");
}

static void a_trace_with_too_many_spans_merges_them_and_keeps_their_weight(void **state)
{
    json_auto_t *json = scene_json(*state, "trace", "pid=100");
    size_t count = 0;
    assert_size(json, "threads", CROWD);
    for (size_t i = 0; i < CROWD; i++) {
        const json_t *weights = at(json_array_get(at(json, "threads"), i), "spans.weight_ns");
        json_int_t total_ns = 0;
        for (size_t span = 0; span < json_array_size(weights); span++, count++)
            total_ns += json_integer_value(json_array_get(weights, span));
        assert_int_equal(total_ns, MS(10 * CROWD_SAMPLES));
    }
    assert_in_range(count, 20000, 50000);
    assert_holds(json_string_value(at(json, "quality.notes.0")), "are merged");
}

static void a_heat_map_has_no_more_waiting_than_threads(void **state)
{
    json_auto_t *json = scene_json(*state, "heatmap", "tid=11&kind=offcpu&from=@0&to=@8");
    json_int_t total_ns = 0;
    assert_number(json, "max", MS(20));
    for (size_t second = 0; second < 8; second++)
        for (size_t cell = 0; cell < 50; cell++)
            total_ns += json_integer_value(
                json_array_get(json_array_get(at(json, "columns"), second), cell));
    assert_in_range(total_ns, MS(662) - 10, MS(662) + 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_wait_is_listed_once_whole_and_with_its_own_waker),
        cmocka_unit_test(a_range_that_cuts_a_wait_has_all_of_it),
        cmocka_unit_test(waits_for_work_are_listed_only_when_asked_for),
        cmocka_unit_test(tid_and_min_wait_select_in_other_views),
        cmocka_unit_test(a_cpuprofile_of_one_thread_keeps_the_wall_clock),
        cmocka_unit_test(a_trace_has_a_threads_spans_in_order),
        cmocka_unit_test(a_trace_with_too_many_spans_merges_them_and_keeps_their_weight),
        cmocka_unit_test(a_heat_map_has_no_more_waiting_than_threads),
    };
    return cmocka_run_group_tests(tests, set_up, scene_tear_down);
}
