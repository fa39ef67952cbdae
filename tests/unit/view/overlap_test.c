/* Timelines and heat maps of a process with one thread, whose sampled waits overlap, and with many
 * parked tasks; and of a process without counters. */
#include "scene.h"

enum {
    TASKS = 500
};

static const struct store_thread worker = {1, 11, "shop"};

static void add_sampled_wait(struct scene *scene, double second, enum wait_reason reason)
{
    store_writer_sample(scene->writer,
                        &(struct store_sample){worker, scene_stack("main;recv"), KIND_OFFCPU,
                                               scene_ns(second), .count = 100,
                                               .amount = NS_PER_SECOND, .state = STATE_SLEEPING,
                                               .reason = reason, .wait_ns = 10 * NS_PER_MS});
}

static int set_up(void **state)
{
    struct scene *scene = *state = scene_new();
    store_writer_process(scene->writer, 1, &(struct store_process){11, 1, .name = "shop"});
    store_writer_activity(
        scene->writer, &(struct store_activity){
                           worker, scene_ns(0), scene_ns(10), {.sleeping_ns = 10 * NS_PER_SECOND}});
    add_sampled_wait(scene, 4.5, REASON_NETWORK);
    add_sampled_wait(scene, 4.5, REASON_NETWORK);
    add_sampled_wait(scene, 4.5, REASON_DISK);
    store_writer_sample(scene->writer,
                        &(struct store_sample){(struct store_thread){1, 0, "goroutines"},
                                               scene_stack("main.worker"), KIND_TASKS, scene_ns(6),
                                               NS_PER_SECOND, 99, TASKS * NS_PER_SECOND,
                                               STATE_SLEEPING, REASON_CHANNEL});
    store_writer_process(scene->writer, 2, &(struct store_process){12, 1, .name = "uncounted"});
    store_writer_sample(
        scene->writer,
        &(struct store_sample){(struct store_thread){2, 12, "uncounted"}, scene_stack("main;recv"),
                               KIND_OFFCPU, scene_ns(4), .count = 1, .amount = 2 * NS_PER_SECOND,
                               .state = STATE_SLEEPING, .wait_ns = 2 * NS_PER_SECOND});
    scene_finish(scene, 10);
    return 0;
}

static double step_ms(json_t *json, const char *path, size_t index)
{
    return json_number_value(json_array_get(at(json, path), index)) / NS_PER_MS;
}

static void one_thread_waits_for_at_most_a_second_in_each(void **state)
{
    json_auto_t *json =
        scene_json(*state, "timeline", "pid=11&kind=wall&by=reason&from=@0&to=@10&points=10");
    assert_text(json, "series.0.name", "network");
    for (size_t second = 0; second < 10; second++) {
        double expected_ms = second >= 3 && second <= 5 ? 1000 : 0;
        assert_float_equal(step_ms(json, "total", second), expected_ms, 0.01);
        assert_float_equal(step_ms(json, "series.0.values", second), expected_ms * 2 / 3, 0.01);
        assert_float_equal(step_ms(json, "series.1.values", second), expected_ms / 3, 0.01);
    }
}

static void a_range_that_is_too_short_for_its_samples_has_no_spike(void **state)
{
    json_auto_t *json = scene_json(*state, "heatmap", "pid=11&kind=offcpu&from=@4&to=@6");
    assert_number(json, "max", 30 * NS_PER_MS);
    assert_number(json, "columns.1.49", 30 * NS_PER_MS);
}

static void tasks_are_not_held_to_the_number_of_threads(void **state)
{
    json_auto_t *map = scene_json(*state, "heatmap", "kind=tasks&from=@0&to=@10");
    json_auto_t *line = scene_json(*state, "timeline", "kind=tasks&from=@0&to=@10&points=10");
    assert_number(map, "max", TASKS * 20 * NS_PER_MS);
    assert_number(map, "columns.6.25", TASKS * 20 * NS_PER_MS);
    assert_number(line, "total.6", TASKS * NS_PER_SECOND);
}

static void waits_without_counters_stay_where_they_are(void **state)
{
    json_auto_t *json =
        scene_json(*state, "timeline", "pid=12&kind=offcpu&from=@0&to=@10&points=10");
    double sum_ms = 0;

    for (size_t second = 0; second < 10; second++)
        sum_ms += step_ms(json, "total", second);
    assert_float_equal(sum_ms, 2000, 0.01);
    assert_float_equal(step_ms(json, "total", 9), 0, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_waits_for_at_most_a_second_in_each),
        cmocka_unit_test(a_range_that_is_too_short_for_its_samples_has_no_spike),
        cmocka_unit_test(tasks_are_not_held_to_the_number_of_threads),
        cmocka_unit_test(waits_without_counters_stay_where_they_are),
    };
    return cmocka_run_group_tests(tests, set_up, scene_tear_down);
}
