/* What the budget sheds, on a model of a host whose costs are known. */
#include "collect/budget.h"

#include <glib.h>

#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    FULL_HZ = 99,
    WINDOW_SECONDS = 5,
    WAIT_NS = 1 << 23,
};

/* What a stream would cost at the full rate, with nothing shed. */
struct load {
    struct stream_key key;
    double samples_per_second;
    double percent;
};

struct host {
    struct budget budget;
    double fixed_percent;
    struct load loads[4];
    struct budget_stream streams[4];
};

static void review(struct host *host, int windows)
{
    while (windows-- > 0) {
        double rate = (double)host->budget.hz / host->budget.full_hz;
        size_t count = 0;

        for (const struct load *load = host->loads; count < 4 && load->key.pid; load++) {
            bool is_cpu = load->key.kind == STREAM_CPU;
            double samples = load->samples_per_second * WINDOW_SECONDS;
            uint64_t offered = (uint64_t)(samples * (is_cpu ? rate : 1));

            host->streams[count++] = (struct budget_stream){
                load->key, offered, offered * (is_cpu ? NS_PER_SECOND / host->budget.hz : WAIT_NS),
                load->percent / samples};
        }
        budget_review(&host->budget, host->fixed_percent, host->streams, count);
    }
}

static uint64_t threshold_of(const struct host *host, uint32_t pid, enum stream_kind kind)
{
    for (size_t i = 0; i < G_N_ELEMENTS(host->streams); i++)
        if (host->streams[i].key.pid == pid && host->streams[i].key.kind == kind)
            return host->streams[i].threshold;
    fail();
    return 0;
}

static void one_costly_window_changes_nothing(void **state)
{
    struct host host = {{1, FULL_HZ, FULL_HZ}, 0, {{{1, STREAM_CPU}, 200}}};
    const double percents[] = {50, 0.9, 0.9, 50};

    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        host.loads[0].percent = percents[i];
        review(&host, 1);
        assert_int_equal(host.budget.hz, FULL_HZ);
    }
}

static void a_cost_in_every_other_window_is_acted_on(void **state)
{
    struct host host = {{1, FULL_HZ, FULL_HZ}, 0, {{{1, STREAM_BLOCKED}, 200, 0.7}}};

    for (int window = 0; window < 6; window++) {
        host.fixed_percent = window % 2 ? 0 : 1;
        review(&host, 1);
        assert_int_equal(host.budget.is_shedding, window >= 2);
    }
}

static void only_the_waits_of_the_process_that_costs_are_shed(void **state)
{
    struct host host = {{1, FULL_HZ, FULL_HZ},
                        0.1,
                        {{{1, STREAM_BLOCKED}, 1000, 4},
                         {{1, STREAM_CPU}, 100, 0.1},
                         {{2, STREAM_BLOCKED}, 20, 0.1},
                         {{2, STREAM_CPU}, 100, 0.1}}};

    review(&host, 2);
    assert_int_equal(host.budget.hz, FULL_HZ);
    /* Of the 0.8% that is aimed at, 0.4% is left: a tenth of what its waits would cost. */
    assert_float_equal((double)threshold_of(&host, 1, STREAM_BLOCKED) / WAIT_NS, 10, 0.01);
    assert_int_equal(threshold_of(&host, 1, STREAM_CPU), 0);
    assert_int_equal(threshold_of(&host, 2, STREAM_BLOCKED), 0);
    assert_int_equal(threshold_of(&host, 2, STREAM_CPU), 0);
    host.loads[0].percent = 0.3;
    review(&host, 1);
    assert_false(host.budget.is_shedding);
}

static void a_cost_that_is_not_the_cpu_samples_leaves_their_rate(void **state)
{
    struct host host = {
        {1, FULL_HZ, FULL_HZ}, 3, {{{1, STREAM_CPU}, 200, 0.9}, {{1, STREAM_FAULTS}, 100, 1}}};

    review(&host, 20);
    assert_int_equal(host.budget.hz, FULL_HZ);
    assert_int_equal(threshold_of(&host, 1, STREAM_CPU), 0);
    assert_float_equal((double)threshold_of(&host, 1, STREAM_FAULTS) / WAIT_NS, 4, 0.01);
}

static void cpu_samples_that_alone_exceed_the_budget_keep_a_useful_rate(void **state)
{
    struct host host = {{1, FULL_HZ, FULL_HZ}, 5, {{{1, STREAM_CPU}, 200, 4}}};

    review(&host, 20);
    assert_int_equal(host.budget.hz, 49);
}

static void one_process_with_dear_stacks_does_not_lower_the_hosts_rate(void **state)
{
    struct host host = {
        {1, FULL_HZ, FULL_HZ}, 0.1, {{{1, STREAM_CPU}, 100, 2}, {{2, STREAM_CPU}, 100, 0.1}}};

    review(&host, 20);
    assert_int_equal(host.budget.hz, FULL_HZ);
    assert_int_equal(threshold_of(&host, 1, STREAM_CPU), 4 * (NS_PER_SECOND / FULL_HZ));
    assert_int_equal(threshold_of(&host, 2, STREAM_CPU), 0);
}

static void the_rate_falls_when_cpu_samples_are_the_cost_and_comes_back(void **state)
{
    struct host host = {
        {1, FULL_HZ, FULL_HZ}, 0.1, {{{1, STREAM_CPU}, 100, 1.4}, {{2, STREAM_CPU}, 100, 1.4}}};

    review(&host, 20);
    assert_int_equal(host.budget.hz, 25);
    assert_false(host.budget.is_shedding);
    host.loads[0].percent = host.loads[1].percent = 0.3;
    review(&host, 1);
    assert_int_equal(host.budget.hz, FULL_HZ);
}

static void some_sampling_is_always_left(void **state)
{
    struct host host = {{1, FULL_HZ, FULL_HZ}, 0, {{{1, STREAM_CPU}, 200, 90}}};
    struct host slow = {{1, 3, 3}, 0, {{{1, STREAM_CPU}, 6, 90}}};

    review(&host, 20);
    assert_int_equal(host.budget.hz, 7);
    review(&slow, 20);
    assert_int_equal(slow.budget.hz, 3);
}

static void no_budget_sheds_nothing(void **state)
{
    struct host host = {
        {0, 1000, 1000}, 1, {{{1, STREAM_CPU}, 2000, 80}, {{1, STREAM_BLOCKED}, 1000, 4}}};

    review(&host, 20);
    assert_int_equal(host.budget.hz, 1000);
    assert_false(host.budget.is_shedding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_costly_window_changes_nothing),
        cmocka_unit_test(a_cost_in_every_other_window_is_acted_on),
        cmocka_unit_test(only_the_waits_of_the_process_that_costs_are_shed),
        cmocka_unit_test(a_cost_that_is_not_the_cpu_samples_leaves_their_rate),
        cmocka_unit_test(cpu_samples_that_alone_exceed_the_budget_keep_a_useful_rate),
        cmocka_unit_test(one_process_with_dear_stacks_does_not_lower_the_hosts_rate),
        cmocka_unit_test(the_rate_falls_when_cpu_samples_are_the_cost_and_comes_back),
        cmocka_unit_test(some_sampling_is_always_left),
        cmocka_unit_test(no_budget_sheds_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
