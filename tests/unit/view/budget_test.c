/* Queries that pass their memory budget are resampled within the error that they state, or refused.
 */
#include "scene.h"

#include <math.h>

enum {
    SAMPLES = 120000,
    NEEDLES = 37,
    LEAVES = 3,
    THREADS = 20000,
    SMALL_BUDGET_BYTES = 8 << 20
};

static const char *const leaves[LEAVES] = {"parse", "render", "hash"};

/* Nearly every stack is new. The leaves take turns, 3 : 2 : 1, as periodic work would. */
static void add_flood(struct scene *scene, GRand *random, uint64_t process, unsigned samples)
{
    static const unsigned turns[] = {0, 1, 0, 2, 0, 1};

    for (unsigned i = 0; i < samples; i++) {
        g_autoptr(GString) path = g_string_new("main");

        for (int depth = 0; depth < 12; depth++)
            g_string_append_printf(path, ";f%d", g_rand_int_range(random, 0, 4));
        if (process == 1 && i % (samples / NEEDLES + 1) == 0)
            g_string_append(path, ";needle");
        g_string_append_printf(path, ";%s", leaves[turns[i % G_N_ELEMENTS(turns)]]);
        scene_burn(scene, (struct store_thread){process, 1, "main"}, path->str, 20.0 * i / samples,
                   20.0 * i / samples, 1);
    }
}

static int set_up(void **state)
{
    struct scene *scene = scene_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(7);

    store_writer_process(scene->writer, 1, &(struct store_process){10, .name = "compiler"});
    store_writer_process(scene->writer, 2, &(struct store_process){20, .name = "quiet"});
    add_flood(scene, random, 1, SAMPLES);
    add_flood(scene, random, 2, 6);
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        store_writer_activity(
            scene->writer, &(struct store_activity){
                               {1, tid, "worker"}, scene_ns(1), scene_ns(2), {.on_cpu_ns = tid}});
    scene_finish(scene, 20);
    scene->memory_bytes = SMALL_BUDGET_BYTES;
    *state = scene;
    return 0;
}

static double self_of(json_t *functions, const char *name)
{
    json_t *row;
    size_t index;

    json_array_foreach(at(functions, "functions"), index,
                       row) if (g_str_equal(json_string_value(at(row, "name")),
                                            name)) return json_number_value(at(row, "self"));
    return 0;
}

static void assert_shares_are_within_the_stated_error(json_t *functions)
{
    double total = json_number_value(at(functions, "total"));
    double error = json_number_value(at(functions, "quality.sampling_error"));

    assert_true(error > 0 && error < 0.05);
    assert_true(fabs(total - (SAMPLES + 6) * 1e7) < 2);
    assert_int_equal(json_integer_value(at(functions, "quality.samples")), SAMPLES + 6);
    for (int i = 0; i < LEAVES; i++)
        assert_true(fabs(self_of(functions, leaves[i]) / total - (LEAVES - i) / 6.0) <= error);
}

static void a_large_profile_keeps_its_total_and_says_how_far_shares_may_be_off(void **state)
{
    json_auto_t *functions = scene_json(*state, "functions", "");
    g_autofree char *text = scene_text(*state, "functions", "format=text");

    assert_shares_are_within_the_stated_error(functions);
    assert_holds(text, "resampled");
}

static void with_room_the_same_profile_is_exact(void **state)
{
    struct scene roomy = *(struct scene *)*state;

    roomy.memory_bytes = (size_t)256 << 20;
    json_auto_t *functions = scene_json(&roomy, "functions", "");

    assert_true(json_number_value(json_object_get(at(functions, "quality"), "sampling_error")) ==
                0);
    assert_true(self_of(functions, "hash") == (SAMPLES + 6) / 6.0 * 1e7);
}

static void every_process_keeps_its_own_total(void **state)
{
    json_auto_t *tree = scene_json(*state, "profile", "format=json");

    assert_text(tree, "children.1.name", "quiet");
    assert_number(tree, "children.1.value", 6);
    assert_true(json_number_value(at(tree, "children.0.value")) == SAMPLES);
}

static void a_narrow_selection_stays_exact_among_too_many_stacks(void **state)
{
    static const char *const queries[] = {"match=^needle$", "function=needle",
                                          "function=needle&invert=1"};

    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        json_auto_t *functions = scene_json(*state, "functions", queries[i]);

        assert_true(json_number_value(at(functions, "total")) == NEEDLES * 1e7);
        assert_true(
            json_number_value(json_object_get(at(functions, "quality"), "sampling_error")) == 0);
    }
}

static void timed_samples_are_resampled_without_locking_on_to_periodic_work(void **state)
{
    json_auto_t *file = scene_json(*state, "profile", "format=speedscope");
    json_t *samples = at(file, "profiles.0.samples");
    double weights[LEAVES] = {0};

    assert_in_range(json_array_size(samples), 1000, SAMPLES / 4);
    for (size_t i = 0; i < json_array_size(samples); i++) {
        json_t *stack = json_array_get(samples, i);
        json_t *frame =
            json_array_get(at(file, "shared.frames"),
                           json_integer_value(json_array_get(stack, json_array_size(stack) - 1)));

        for (int leaf = 0; leaf < LEAVES; leaf++)
            if (g_str_equal(json_string_value(at(frame, "name")), leaves[leaf]))
                weights[leaf] +=
                    json_number_value(json_array_get(at(file, "profiles.0.weights"), i));
    }
    for (int leaf = 0; leaf < LEAVES; leaf++)
        assert_true(fabs(weights[leaf] / SAMPLES - (LEAVES - leaf) / 6.0) < 0.02);
}

static void resampling_is_not_a_change(void **state)
{
    json_auto_t *diff = scene_json(*state, "diff", "from=@0&to=@10&base_from=@10&base_to=@20");

    assert_true(json_number_value(at(diff, "quality.sampling_error")) > 0);
    assert_size(diff, "changes", 0);
}

static void a_table_that_cannot_be_resampled_is_refused_with_advice(void **state)
{
    json_auto_t *quiet = scene_json(*state, "scheduler", "comm=quiet");

    scene_expect_refusal(*state, "scheduler", "", "more than 8.0");
    scene_expect_refusal(*state, "tenancy", "", "select a shorter range");
    assert_size(quiet, "threads", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_profile_keeps_its_total_and_says_how_far_shares_may_be_off),
        cmocka_unit_test(with_room_the_same_profile_is_exact),
        cmocka_unit_test(every_process_keeps_its_own_total),
        cmocka_unit_test(a_narrow_selection_stays_exact_among_too_many_stacks),
        cmocka_unit_test(timed_samples_are_resampled_without_locking_on_to_periodic_work),
        cmocka_unit_test(resampling_is_not_a_change),
        cmocka_unit_test(a_table_that_cannot_be_resampled_is_refused_with_advice),
    };

    return cmocka_run_group_tests(tests, set_up, scene_tear_down);
}
