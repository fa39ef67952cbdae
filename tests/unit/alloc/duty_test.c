/* The budget, against a simulated program whose true rate and slowdown are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "base/clock.h"
#include "collect/alloc/duty.h"
#include "collect/alloc/source.h"

enum {
    HIT_NS = 1000,
    OBJECT_BYTES = 64
};

struct program {
    double own_ns; /* between two allocations */
    double load;   /* CPUs that it keeps busy */
    double cpu_ns;
    double probe_ns;
    double true_bytes;
    double reported_bytes;
    unsigned windows;
};

static struct stretch advance(struct program *program, uint64_t wall_ns, bool is_attached)
{
    double cpu_ns = program->load * wall_ns;
    double hits = cpu_ns / (program->own_ns + (is_attached ? HIT_NS : 0));

    program->cpu_ns += cpu_ns;
    program->probe_ns += is_attached ? hits * HIT_NS : 0;
    program->true_bytes += hits * OBJECT_BYTES;
    return (struct stretch){wall_ns, cpu_ns, is_attached ? hits * HIT_NS : 0, hits * OBJECT_BYTES};
}

/* As the prober does, with a detach that takes 70 ms. */
static struct duty simulate(struct program *program, double budget_percent)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    struct duty duty = duty_start(budget_percent);
    double end_ns = program->load * 600 * NS_PER_SECOND;

    for (program->windows = 1; program->cpu_ns < end_ns;) {
        struct stretch stretch = advance(program, 20 * NS_PER_MS, true);
        double luck = g_rand_double(random);

        program->reported_bytes += stretch.bytes;
        if (duty_spend(&duty, stretch))
            continue;
        program->reported_bytes += duty_switch(&duty, advance(program, 70 * NS_PER_MS, true));
        while (!duty_may_resume(&duty, luck))
            program->reported_bytes += duty_rest(&duty, advance(program, 80 * NS_PER_MS, false));
        program->windows++;
    }
    return duty;
}

static void a_storm_costs_its_budget_and_gives_a_lower_bound(void **state)
{
    for (int load = 1; load <= 16; load *= 4) {
        struct program program = {.own_ns = 20, .load = load};
        struct duty duty = simulate(&program, 2);

        assert_float_equal(program.probe_ns / program.cpu_ns, 0.02, 0.002);
        assert_true(program.windows > 50);
        assert_true(duty_gives_lower_bound(&duty));
        assert_true(program.reported_bytes < program.true_bytes);
    }
}

static void an_estimate_takes_out_the_probes_time(void **state)
{
    struct program program = {.own_ns = 4 * HIT_NS, .load = 0.5};
    struct duty duty = simulate(&program, 2);

    assert_false(duty_gives_lower_bound(&duty));
    assert_float_equal(program.reported_bytes / program.true_bytes, 1, 0.001);
    assert_float_equal(program.probe_ns / program.cpu_ns, 0.01, 0.001);
}

static void probes_stay_while_they_are_affordable(void **state)
{
    struct program light = {.own_ns = 200 * HIT_NS, .load = 1};
    struct program idle = {.own_ns = 20, .load = 0.001};
    struct program unlimited = {.own_ns = 20, .load = 1};

    simulate(&light, 2);
    simulate(&idle, 2);
    simulate(&unlimited, 100);
    assert_int_equal(light.windows + idle.windows + unlimited.windows, 3);
}

static void sources_are_read_or_refused_with_a_reason(void **state)
{
    const char *const cases[][2] = {
        {"JVM", "jvm"},
        {" malloc\r", "malloc"},
        {"usdt:shop:Sold:arg11", "usdt:shop:Sold:11"},
        {"", "is no source"},
        {"malloc:0", "is no source"},
        {"usdt:shop:sold", "is no source"},
        {"usdt::sold:0", "provider has 1 to"},
        {"usdt:shop:sold:12", "count from 0 to 11"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct alloc_source source;
        struct error error;
        g_autofree char *text = alloc_source_parse(cases[i][0], &source, &error)
                                    ? g_strdup(error.message)
                                    : alloc_source_format(&source);

        assert_true(i < 3 ? g_str_equal(text, cases[i][1]) : strstr(text, cases[i][1]) != NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_storm_costs_its_budget_and_gives_a_lower_bound),
        cmocka_unit_test(an_estimate_takes_out_the_probes_time),
        cmocka_unit_test(probes_stay_while_they_are_affordable),
        cmocka_unit_test(sources_are_read_or_refused_with_a_reason),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
