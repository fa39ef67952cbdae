/* A sample that is read late is judged by the ranges that BPF had when it was taken. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "unwind/publications.h"

static void old_generations_keep_their_revisions_up_to_the_limit(void **state)
{
    struct publications publications = {0};

    assert_int_equal(publications_revision(&publications, 1), 0);
    for (uint32_t generation = 1; generation <= PUBLICATIONS_KEPT + 1; generation++)
        publications_note(&publications, generation, generation * 10);
    assert_int_equal(publications_revision(&publications, 1), 0);
    for (uint32_t generation = 2; generation <= PUBLICATIONS_KEPT + 1; generation++)
        assert_int_equal(publications_revision(&publications, generation), generation * 10);
    publications_clear(&publications);
}

static void noting_the_newest_again_pushes_nothing_out(void **state)
{
    struct publications publications = {0};

    publications_note(&publications, 1, 5);
    for (uint32_t revision = 1; revision <= 2 * PUBLICATIONS_KEPT; revision++)
        publications_note(&publications, 2, revision);
    assert_int_equal(publications_revision(&publications, 1), 5);
    assert_int_equal(publications_revision(&publications, 2), 2 * PUBLICATIONS_KEPT);
    publications_clear(&publications);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_generations_keep_their_revisions_up_to_the_limit),
        cmocka_unit_test(noting_the_newest_again_pushes_nothing_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
