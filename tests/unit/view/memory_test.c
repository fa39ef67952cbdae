/* Only steady growth is a leak, and sizes are right in every tier. */
#include "scene.h"

#define MIB (1 << 20)

enum shape {
    LINEAR = 1,
    LATE,
    STAIRS,
    SAWTOOTH_ON_A_SLOPE,
    SURVIVORS,
    BESIDE_A_LARGE_HEAP,
    LAST_LEAK = BESIDE_A_LARGE_HEAP,
    FILLED,
    SLOWING,
    STEP,
    SAWTOOTH,
    FLAT,
    FILES,
    HEAP_BEING_TOUCHED,
    JUST_FILLED,
    FREED,
    PROMOTED,
    SHARED_CACHE,
    SHAPES
};

static struct store_memory size_at(enum shape shape, uint64_t second)
{
    const uint64_t mibs[SHAPES] = {
        [LINEAR] = second,
        [LATE] = second > 400 ? second - 400 : 0,
        [STAIRS] = second / 50 * 50,
        [SAWTOOTH_ON_A_SLOPE] = second / 2 + second % 20 * 10,
        [FILLED] = MIN(second, 450),
        [SLOWING] = 500 - 500 * 30 / (30 + second),
        [STEP] = second > 550 ? 500 : 0,
        [SAWTOOTH] = second % 200 * 3,
        [HEAP_BEING_TOUCHED] = second,
        [BESIDE_A_LARGE_HEAP] = 200 + second,
        [JUST_FILLED] = MIN(second, 580),
        [FREED] = second < 598 ? second : 0,
    };
    const uint64_t heap_mibs[SHAPES] = {
        [SURVIVORS] = 20 + second / 2 + second % 50 * 2,
        [BESIDE_A_LARGE_HEAP] = 50,
        [HEAP_BEING_TOUCHED] = 50,
        [PROMOTED] = 20 + second,
    };

    return (struct store_memory){{
        [MEMORY_ANONYMOUS] = (100 + mibs[shape]) * MIB,
        [MEMORY_FILE] = shape == FILES ? second * MIB : 0,
        [MEMORY_SHARED] = shape == SHARED_CACHE ? second * MIB / 4 : 0,
        [MEMORY_LIMIT] = UINT64_C(1000) * MIB,
        [MEMORY_OTHERS] = UINT64_C(100) * MIB,
        [MEMORY_HEAP] = heap_mibs[shape] * MIB,
        [MEMORY_HEAP_LIMIT] = heap_mibs[shape] ? 800 * MIB : 0,
    }};
}

static int set_up(void **state)
{
    struct scene *scene = scene_new();

    for (enum shape shape = LINEAR; shape < SHAPES; shape++)
        store_writer_process(
            scene->writer, shape,
            &(struct store_process){shape, .started_ns = scene_ns(0), .name = "p"});
    for (int second = 0; second < 600; second++) {
        for (enum shape shape = LINEAR; shape < SHAPES; shape++) {
            struct store_memory size = size_at(shape, second);

            if (shape != FLAT || second % 45 == 0)
                store_writer_memory(scene->writer, shape, scene_ns(second), &size);
        }
    }
    scene_finish(scene, 600);
    *state = scene;
    return 0;
}

static void only_steady_growth_is_a_leak(void **state)
{
    for (enum shape shape = LINEAR; shape < SHAPES; shape++) {
        g_autofree char *query = g_strdup_printf("pid=%d&from=@0&to=@600", shape);
        g_autofree char *text = scene_text(*state, "findings", query);

        if ((strstr(text, "may have a leak") != NULL) != (shape <= LAST_LEAK))
            fail_msg("shape %d: %s", shape, text);
    }
}

static void the_time_left_allows_for_the_rest_of_the_cgroup(void **state)
{
    json_auto_t *answer = scene_json(*state, "memory", "pid=1&from=@0&to=@600");

    assert_number(answer, "processes.0.growth.bytes_per_second", MIB);
    assert_number(answer, "processes.0.growth.seconds_left", 1000 - 100 - 699);
}

static void only_what_old_collections_leave_has_a_deadline(void **state)
{
    g_autofree char *query = g_strdup_printf("pid=%d&from=@0&to=@600", PROMOTED);
    g_autofree char *promoted = scene_text(*state, "findings", query);
    g_autofree char *survivors = scene_text(*state, "findings", "pid=5&from=@0&to=@600");

    assert_non_null(strstr(promoted, "garbage"));
    assert_null(strstr(promoted, "reaches"));
    assert_non_null(strstr(survivors, "reaches"));
}

static void a_size_holds_until_the_next_and_a_step_has_its_peak(void **state)
{
    json_auto_t *idle = scene_json(*state, "memory", "pid=11&from=@50&to=@80&points=30");
    json_auto_t *minutes = scene_json(*state, "memory", "pid=1&from=@0&to=@600&points=10");

    assert_number(idle, "processes.0.curves.anonymous.0", 100 * MIB);
    assert_number(idle, "processes.0.curves.anonymous.29", 100 * MIB);
    assert_number(minutes, "processes.0.curves.anonymous.0", 159 * MIB);
    assert_number(minutes, "processes.0.peak_bytes", 699 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_steady_growth_is_a_leak),
        cmocka_unit_test(the_time_left_allows_for_the_rest_of_the_cgroup),
        cmocka_unit_test(only_what_old_collections_leave_has_a_deadline),
        cmocka_unit_test(a_size_holds_until_the_next_and_a_step_has_its_peak),
    };

    return cmocka_run_group_tests(tests, set_up, scene_tear_down);
}
