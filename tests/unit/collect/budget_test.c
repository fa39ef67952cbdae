/* The rate against a cost that is part fixed and part in proportion to it. */
#include "collect/budget.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void settle(struct budget *budget, double fixed_percent, double percent_per_hz)
{
    for (int window = 0; window < 20; window++)
        budget_review(budget, fixed_percent + percent_per_hz * budget->hz);
}

static void one_costly_window_changes_nothing(void **state)
{
    struct budget budget = {1, 99, 99};

    assert_int_equal(budget_review(&budget, 50), 99);
    assert_int_equal(budget_review(&budget, 0.9), 99);
    assert_int_equal(budget_review(&budget, 50), 99);
}

static void the_rate_settles_under_the_budget_and_comes_back(void **state)
{
    struct budget budget = {1, 99, 99};

    settle(&budget, 0.1, 0.03);
    assert_in_range(budget.hz, 14, 30);
    settle(&budget, 0.1, 0.001);
    assert_int_equal(budget.hz, 99);
}

static void a_cost_that_no_rate_mends_leaves_some_sampling(void **state)
{
    struct budget budget = {1, 99, 99};
    struct budget slow = {1, 3, 3};

    settle(&budget, 5, 0);
    assert_int_equal(budget.hz, 7);
    settle(&slow, 5, 0);
    assert_int_equal(slow.hz, 3);
}

static void no_budget_keeps_the_rate(void **state)
{
    struct budget budget = {0, 1000, 1000};

    settle(&budget, 80, 0);
    assert_int_equal(budget.hz, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_costly_window_changes_nothing),
        cmocka_unit_test(the_rate_settles_under_the_budget_and_comes_back),
        cmocka_unit_test(a_cost_that_no_rate_mends_leaves_some_sampling),
        cmocka_unit_test(no_budget_keeps_the_rate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
