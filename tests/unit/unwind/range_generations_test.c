/* A sample that is read late is judged by the ranges that BPF had when it was taken. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "unwind/range_generations.h"

static void old_generations_keep_their_revisions_up_to_the_limit(void **state)
{
    struct range_generations generations = {0};

    assert_int_equal(range_generations_revision(&generations, 1), 0);
    for (uint32_t generation = 1; generation <= RANGE_GENERATIONS_KEPT + 1; generation++)
        range_generations_note(&generations, generation, generation * 10);
    assert_int_equal(range_generations_revision(&generations, 1), 0);
    for (uint32_t generation = 2; generation <= RANGE_GENERATIONS_KEPT + 1; generation++)
        assert_int_equal(range_generations_revision(&generations, generation), generation * 10);
    range_generations_clear(&generations);
}

static void noting_the_newest_again_pushes_nothing_out(void **state)
{
    struct range_generations generations = {0};

    range_generations_note(&generations, 1, 5);
    for (uint32_t revision = 1; revision <= 2 * RANGE_GENERATIONS_KEPT; revision++)
        range_generations_note(&generations, 2, revision);
    assert_int_equal(range_generations_revision(&generations, 1), 5);
    assert_int_equal(range_generations_revision(&generations, 2), 2 * RANGE_GENERATIONS_KEPT);
    range_generations_clear(&generations);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_generations_keep_their_revisions_up_to_the_limit),
        cmocka_unit_test(noting_the_newest_again_pushes_nothing_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
