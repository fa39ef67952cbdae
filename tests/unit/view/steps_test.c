/* Seeded properties of steps and curves. */
#include "scene.h"

#include <math.h>

#include "view/common/steps.h"

enum {
    SEED = 7420,
    ROUNDS = 300,
    SPANS = 20
};

static int64_t random_between(GRand *random, int64_t from_ns, int64_t to_ns)
{
    return from_ns + (int64_t)(g_rand_double(random) * (double)(to_ns - from_ns));
}

static void each_step_gets_its_overlap_of_every_span(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < ROUNDS; round++) {
        int64_t from_ns = random_between(random, scene_ns(0), scene_ns(1000));
        int64_t to_ns = from_ns + (int64_t)pow(10, g_rand_double_range(random, 3, 17));
        size_t most = (size_t)g_rand_int_range(random, 1, 400);
        struct steps steps = steps_round(from_ns, to_ns, most);
        assert_in_range(steps.count, 1, most);
        assert_in_range(from_ns, steps.start_ns, steps.start_ns + steps.step_ns - 1);
        assert_true(steps.start_ns + steps.step_ns * (int64_t)steps.count >= to_ns);

        g_autofree struct curve *curve = curve_new(&steps);
        g_autofree double *expected = g_new0(double, steps.count);
        for (int span = 0; span < SPANS; span++) {
            int64_t begin_ns = random_between(random, from_ns, to_ns - 1);
            int64_t end_ns = random_between(random, begin_ns + 1, to_ns);
            curve_add(curve, begin_ns, end_ns, 1000);
            for (size_t i = 0; i < steps.count; i++) {
                int64_t step_ns = steps.start_ns + steps.step_ns * (int64_t)i;
                int64_t overlap_ns = MIN(end_ns, step_ns + steps.step_ns) - MAX(begin_ns, step_ns);
                expected[i] += 1000.0 * MAX(overlap_ns, 0) / (double)(end_ns - begin_ns);
            }
        }

        json_auto_t *rounded = curve_to_json(curve);
        json_int_t total = 0;
        for (size_t i = 0; i < steps.count; i++) {
            assert_float_equal(curve_amounts(curve)[i], expected[i], 0.01);
            total += json_integer_value(json_array_get(rounded, i));
        }
        assert_int_equal(total, 1000 * SPANS);
    }
}

static void an_instant_on_an_edge_belongs_to_the_later_step(void **state)
{
    struct steps steps = steps_exact(0, 30, 3);
    g_autofree struct curve *curve = curve_new(&steps);
    curve_add(curve, 10, 10, 1);
    assert_float_equal(curve_amounts(curve)[1], 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_gets_its_overlap_of_every_span),
        cmocka_unit_test(an_instant_on_an_edge_belongs_to_the_later_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
