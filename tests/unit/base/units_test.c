/* Quantities as people type them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <glib.h>

#include "base/clock.h"
#include "base/units.h"

/* 2026-03-01T12:00:00Z */
#define NOW_SECONDS INT64_C(1772366400)

static void durations_take_any_usual_spelling(void **state)
{
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {{"90", 90000},      {"250ms", 250},      {"1.5H", 5400000},
                 {"1h30m", 5400000}, {" 2 min ", 120000}, {"30 days", 2592000000}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t duration_ns = 0;

        assert_int_equal(units_parse_duration(cases[i].text, &duration_ns, NULL), 0);
        assert_int_equal(duration_ns, cases[i].ms * NS_PER_MS);
    }
}

static void what_is_no_duration_is_refused(void **state)
{
    static const char *const texts[] = {"",    "s",   "-1s",  "1 5m", "1,5h",    "1.2.3s",
                                        "nan", "1e9", "0x10", "1y",   "999999d", "1s,sec"};
    int64_t duration_ns = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_int_equal(units_parse_duration(texts[i], &duration_ns, NULL), -EINVAL);
}

static void sizes_tell_binary_from_decimal(void **state)
{
    uint64_t bytes = 0;

    assert_int_equal(units_parse_size("2GiB", &bytes, NULL), 0);
    assert_int_equal(bytes, UINT64_C(2) << 30);
    assert_int_equal(units_parse_size("1.5 gb", &bytes, NULL), 0);
    assert_int_equal(bytes, 1500000000);
    assert_int_equal(units_parse_size("2G 1M", &bytes, NULL), -EINVAL);
}

static void times_take_any_usual_spelling(void **state)
{
    static const struct {
        const char *text;
        int64_t minutes_ago;
    } cases[] = {
        {"now", 0},
        {"-15m", 15},
        {"NOW-1h", 60},
        {"1772366340", 1},
        {"2026-03-01T11:00:00Z", 60},
        {"2026-03-01t13:00:00+02:00", 60},
        {"2026-03-01T13:00:00 02:00", 60},
        {"2026-03-01 11:00 UTC", 60},
        {"2026/03/01 12:00", 60},
        {"2026-03-01", 13 * 60},
        {"2:14", 10 * 60 + 46},
        {"14:00", 23 * 60},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t unix_ns = 0;

        assert_int_equal(
            units_parse_time(cases[i].text, NOW_SECONDS * NS_PER_SECOND, &unix_ns, NULL), 0);
        assert_int_equal(unix_ns, (NOW_SECONDS - 60 * cases[i].minutes_ago) * NS_PER_SECOND);
    }
}

static void unix_seconds_keep_their_nanoseconds(void **state)
{
    int64_t unix_ns = 0;

    assert_int_equal(units_parse_time("1772366400.000000123", 0, &unix_ns, NULL), 0);
    assert_int_equal(unix_ns, NOW_SECONDS * NS_PER_SECOND + 123);
}

static void an_ambiguous_or_impossible_time_is_refused(void **state)
{
    static const char *const texts[] = {"01/03/2026", "2026-02-30",    "25:00", "9999-01-01",
                                        "yesterday",  "1772366400000", "-",     "\xff"};
    int64_t unix_ns = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_int_equal(units_parse_time(texts[i], NOW_SECONDS * NS_PER_SECOND, &unix_ns, NULL),
                         -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_take_any_usual_spelling),
        cmocka_unit_test(what_is_no_duration_is_refused),
        cmocka_unit_test(sizes_tell_binary_from_decimal),
        cmocka_unit_test(times_take_any_usual_spelling),
        cmocka_unit_test(unix_seconds_keep_their_nanoseconds),
        cmocka_unit_test(an_ambiguous_or_impossible_time_is_refused),
    };

    setenv("TZ", "CET-1", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
