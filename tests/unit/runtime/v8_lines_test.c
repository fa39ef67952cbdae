/* Lines and columns in a script, and which lines hold several functions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/v8/lines.h"

/* Gives the source one unit at a time, so that every token is split. */
static struct v8_place place_in(const char *source, uint32_t position)
{
    glong count = 0;
    g_autofree gunichar2 *units = g_utf8_to_utf16(source, -1, NULL, &count, NULL);
    struct v8_lines *lines = v8_lines_new();

    for (glong i = 0; i < count; i++)
        v8_lines_add(&units[i], 1, lines);

    struct v8_place place = v8_lines_find(lines, position);

    v8_lines_free(lines);
    return place;
}

static void every_terminator_ends_one_line(void **state)
{
    const char *source = "a\nb\r\nc\rd\u2028🚀e";
    const uint32_t expected[][3] = {{0, 1, 1}, {2, 2, 1}, {5, 3, 1}, {7, 4, 1}, {11, 5, 3}};

    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_int_equal(place_in(source, expected[i][0]).line, expected[i][1]);
        assert_int_equal(place_in(source, expected[i][0]).column, expected[i][2]);
    }
}

static void a_line_is_shared_from_its_second_function(void **state)
{
    g_autofree char *long_line = g_strnfill(600, 'x');

    assert_false(place_in("setTimeout(function(){\nf(x => x)", 0).is_shared);
    assert_false(place_in("const f = (x) => { if (x) { g() } }", 0).is_shared);
    assert_true(place_in("list.map(x => x).filter(function (x) {})", 0).is_shared);
    assert_true(place_in("a={f(){}},b={f(){}}", 0).is_shared);
    assert_false(place_in("a={f(){}},b={f(){}}", 0).is_minified);
    assert_true(place_in("a={f(){}}\n//# sourceMappingURL=a.js.map\n", 0).is_minified);
    assert_false(place_in("a={\nf(){\n}\n}\n//# sourceMappingURL=a.js.map\n", 0).is_minified);
    assert_true(place_in(long_line, 0).is_minified);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_terminator_ends_one_line),
        cmocka_unit_test(a_line_is_shared_from_its_second_function),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
