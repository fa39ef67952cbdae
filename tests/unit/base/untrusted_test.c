/* The parts of base/ that meet other people's bytes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cursor.h"
#include "base/log.h"
#include "base/pattern.h"

static void a_cursor_stops_at_the_bad_byte_and_stays_failed(void **state)
{
    const uint8_t bytes[] = {0xac, 0x02, 'a', 0, 1, 2, 3};
    struct cursor cursor = cursor_over(bytes, sizeof(bytes));

    assert_int_equal(cursor_varint(&cursor), 300);
    assert_string_equal(cursor_string(&cursor), "a");
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor.position, 4);
}

static void a_string_without_an_end_fails_the_cursor(void **state)
{
    struct cursor cursor = cursor_over("abc", 3);

    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

static void names_cannot_drive_a_terminal(void **state)
{
    g_autofree char *printable = log_printable("a\n\x1b[2J\xc2\x9b é\xff");

    assert_string_equal(printable, "a\\x0a\\x1b[2J\\x9b é\xef\xbf\xbd");
}

static void a_message_can_wrap_itself_and_stays_utf8(void **state)
{
    struct error error = {"bad \xff"};

    assert_int_equal(error_set(&error, -EIO, "file: %s", error.message), -EIO);
    assert_string_equal(error.message, "file: bad ?");
}

static void a_pattern_that_backtracks_for_ever_is_refused(void **state)
{
    g_autoptr(Pattern) pattern = NULL;

    assert_int_equal(pattern_compile("^(a|a)+$", &pattern, NULL), 0);
    assert_int_equal(pattern_match(pattern, "aaa", NULL), 1);
    assert_int_equal(pattern_match(pattern, "b\xff", NULL), 0);
    assert_int_equal(pattern_match(pattern, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!", NULL),
                     -E2BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_stops_at_the_bad_byte_and_stays_failed),
        cmocka_unit_test(a_string_without_an_end_fails_the_cursor),
        cmocka_unit_test(names_cannot_drive_a_terminal),
        cmocka_unit_test(a_message_can_wrap_itself_and_stays_utf8),
        cmocka_unit_test(a_pattern_that_backtracks_for_ever_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
