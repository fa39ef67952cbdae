/* --disable and source= follow the table of runtimes. */
#include "collect/common/options.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "collect/alloc/source.h"

static void help_lists_the_table_of_runtimes(void **state)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; runtime_at(i); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", runtime_at(i)->name);
    assert_string_equal(names->str, RUNTIME_NAMES);
}

static void each_runtime_can_be_disabled_alone(void **state)
{
    for (size_t i = 0; runtime_at(i); i++) {
        unsigned disabled = 0;

        assert_int_equal(collector_parse_disabled(runtime_at(i)->name, &disabled, NULL), 0);
        assert_int_equal(disabled, 1U << runtime_at(i)->id << PART_RUNTIMES_SHIFT);
    }
}

static void parts_add_up_and_an_unknown_one_is_refused(void **state)
{
    unsigned disabled = 0;
    struct error error;

    assert_int_equal(collector_parse_disabled("Faults, offcpu,", &disabled, &error), 0);
    assert_int_equal(disabled, PART_FAULTS | PART_OFFCPU);
    assert_int_equal(collector_parse_disabled("cobol", &disabled, &error), -EINVAL);
    assert_true(g_pattern_match_simple("\"cobol\" cannot be disabled; choose from offcpu, * and *",
                                       error.message));
}

static void only_a_runtime_with_a_probe_is_a_source(void **state)
{
    for (size_t i = 0; runtime_at(i); i++) {
        const struct runtime *runtime = runtime_at(i);
        struct alloc_source source = {0};

        assert_int_equal(alloc_source_parse(runtime->name, &source, NULL),
                         runtime->allocations ? 0 : -EINVAL);
        assert_ptr_equal(source.runtime, runtime->allocations ? runtime : NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_lists_the_table_of_runtimes),
        cmocka_unit_test(each_runtime_can_be_disabled_alone),
        cmocka_unit_test(parts_add_up_and_an_unknown_one_is_refused),
        cmocka_unit_test(only_a_runtime_with_a_probe_is_a_source),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
