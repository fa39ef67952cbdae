/* Selection parameters: their defaults, their errors and the baseline that inherits them. */
#include "profile/selection.h"

#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define NOW_NS (1800000000 * NS_PER_SECOND)
#define PAIRS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int parse(const char *const *pairs, struct selection *selection, struct error *error)
{
    int result = 0;

    for (; *pairs && result == 0; pairs += 2)
        result = selection_set(selection, pairs[0], pairs[1], error);
    return result ?: selection_finish(selection, error);
}

static struct selection *parsed(const char *const *pairs)
{
    struct selection *selection = selection_new(NOW_NS);
    struct error error;

    if (parse(pairs, selection, &error))
        fail_msg("%s", error.message);
    return selection;
}

static void the_default_is_five_minutes_of_cpu_up_to_the_end(void **state)
{
    g_autoptr(Selection) plain = parsed(PAIRS("pid", ""));
    g_autoptr(Selection) earlier = parsed(PAIRS("to", "-1h"));
    g_autoptr(Selection) coming = parsed(PAIRS("seconds", "3"));

    assert_int_equal(plain->kind, KIND_CPU);
    assert_int_equal(plain->pids->len, 0);
    assert_int_equal(plain->to_ns, NOW_NS);
    assert_int_equal(plain->from_ns, NOW_NS - 5 * NS_PER_MINUTE);
    assert_int_equal(earlier->from_ns, NOW_NS - 65 * NS_PER_MINUTE);
    assert_int_equal(coming->from_ns, NOW_NS);
    assert_int_equal(coming->to_ns, NOW_NS + 3 * NS_PER_SECOND);
}

static void lists_take_commas_and_repeats(void **state)
{
    g_autoptr(Selection) selection = parsed(PAIRS("pid", "1,2", "pid", "3", "exclude", "V8, kernel",
                                                  "include", "interpreter", "comm", "a,b"));

    assert_int_equal(selection->pids->len, 3);
    assert_int_equal(selection_hidden(selection), 1 << CATEGORY_V8 | HIDE_KERNEL);
    assert_string_equal(selection->comms->pdata[0], "a,b");
}

static void a_bad_value_gives_an_error_that_starts_with_its_name(void **state)
{
    static const char *const cases[][5] = {
        {"from", "yesterdayish"},
        {"kind", "gpu"},
        {"pid", "12x"},
        {"pid", "-4"},
        {"thread", "("},
        {"match", "[a"},
        {"lines", "maybe"},
        {"slices", "0"},
        {"seconds", "0"},
        {"base_pid", "x"},
        {"base_match", "x"},
        {"nonsense", "1"},
        {"comm", "\xff"},
        {"exclude", "v8,nope"},
        {"from", "now", "to", "-1m"},
        {"seconds", "1", "to", "now"},
        {"state", "runnable", "kind", "cpu"},
        {"base_from", "-1m", "base_to", "-2m"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Selection) selection = selection_new(NOW_NS);
        g_autofree char *start = g_strconcat(cases[i][0], ": ", NULL);
        struct error error;
        assert_true(parse(cases[i], selection, &error) < 0);
        assert_memory_equal(error.message, start, strlen(start));
    }
}

static void every_wait_state_and_reason_can_be_selected_by_its_name(void **state)
{
    for (unsigned reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        g_autoptr(Selection) selection = parsed(PAIRS("reason", wait_reason_names[reason]));
        assert_int_equal(selection->reasons, 1U << reason);
        assert_int_equal(selection->kind, KIND_OFFCPU);
    }
    for (unsigned wait = STATE_NONE + 1; wait < STATE_COUNT; wait++) {
        g_autoptr(Selection) selection = parsed(PAIRS("state", wait_state_names[wait]));
        assert_int_equal(selection->states, 1U << wait);
    }
}

static void a_baseline_inherits_what_it_does_not_give(void **state)
{
    g_autoptr(Selection) earlier =
        parsed(PAIRS("from", "-1m", "comm", "web", "kind", "wall", "base_from", "-1h"));
    g_autoptr(Selection) other = parsed(PAIRS("pid", "7", "thread", "io", "base_comm", "old"));

    assert_int_equal(earlier->base->to_ns, NOW_NS - 59 * NS_PER_MINUTE);
    assert_int_equal(earlier->base->kind, KIND_WALL);
    assert_string_equal(earlier->base->comms->pdata[0], "web");
    assert_int_equal(other->base->pids->len, 0);
    assert_non_null(other->base->thread);
    assert_int_equal(other->base->from_ns, other->from_ns);
}

static void a_selection_becomes_a_query_with_its_values_escaped(void **state)
{
    g_autoptr(Selection) selection = parsed(PAIRS("match", "a&b=c d", "lines", "1"));
    g_autofree char *query = selection_to_query(selection);

    assert_string_equal(query, "match=a%26b%3Dc%20d&lines=1");
}

static void threads_of_a_pool_lose_their_trailing_number(void **state)
{
    g_autoptr(Selection) pools = parsed(PAIRS("group", "pool"));
    g_autoptr(Selection) threads = parsed(PAIRS("group", "thread"));
    g_autofree char *pooled = selection_group_name(pools, "pool-1-worker-12");
    g_autofree char *unnumbered = selection_group_name(pools, "main");
    g_autofree char *apart = selection_group_name(threads, "worker-12");

    assert_string_equal(pooled, "pool-1-worker-*");
    assert_string_equal(unnumbered, "main");
    assert_string_equal(apart, "worker-12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_is_five_minutes_of_cpu_up_to_the_end),
        cmocka_unit_test(lists_take_commas_and_repeats),
        cmocka_unit_test(a_bad_value_gives_an_error_that_starts_with_its_name),
        cmocka_unit_test(every_wait_state_and_reason_can_be_selected_by_its_name),
        cmocka_unit_test(a_baseline_inherits_what_it_does_not_give),
        cmocka_unit_test(a_selection_becomes_a_query_with_its_values_escaped),
        cmocka_unit_test(threads_of_a_pool_lose_their_trailing_number),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
