/* One JavaScript function is one frame, in every format that is read. */
#include "support.h"

#define CALL(id, name, line, column)                                                               \
    ",{\"id\":" #id ",\"parent\":1,\"hitCount\":1,\"callFrame\":{\"functionName\":\"" name         \
    "\",\"url\":\"/b.js\",\"lineNumber\":" #line ",\"columnNumber\":" #column "}}"
#define BUNDLE "e /b.js:1:11_[j] 1\ne /b.js:1:51_[j] 1\nt /b.js:1_[j] 1\n"

static void assert_perf_names(const char *symbol, const char *query, const char *frame)
{
    g_autofree char *input =
        g_strdup_printf("p 1 1.0: cycles:\n\t 4005b1 %s (/tmp/perf-1.map)\n", symbol);
    g_autofree char *expected = g_strdup_printf("p;%s_[j] 1\n", frame);

    assert_converts(input, query, expected);
}

static void every_tier_mark_is_taken_off_the_name(void **state)
{
    static const char *const marks[][2] = {{"", ""},    {"~", "~"},  {"^", "^"},  {"+", "+"},
                                           {"*", "*"},  {"o+", "+"}, {"o*", "*"}, {"+'", "+"},
                                           {"*'", "*"}, {"o*'", "*"}};

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        g_autofree char *symbol = g_strdup_printf("JS:%sorder /a.js:3:15", marks[i][0]);
        g_autofree char *split = g_strdup_printf("%sorder /a.js:3", marks[i][1]);

        assert_perf_names(symbol, "", "order /a.js:3");
        assert_perf_names(symbol, "split_tiers=1", split);
    }
    assert_perf_names("JS:transcode-2-liftoff", "", "transcode [wasm]");
    assert_perf_names("JS:transcode-2-turbofan", "split_tiers=1", "*transcode [wasm]");
}

static void a_perf_map_keeps_the_columns_of_a_minified_line(void **state)
{
    assert_perf_names("JS:*e /b.js:1:4711", "", "e /b.js:1:4711");
}

static void a_cpuprofile_keeps_columns_only_where_functions_would_merge(void **state)
{
    assert_converts("{\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"}}" CALL(
                        2, "e", 0, 10) CALL(3, "e", 0, 50) CALL(4, "t", 0, 90) "]}",
                    "", BUNDLE);
}

static void columns_survive_a_round_trip(void **state)
{
    static const char *const formats[] = {"format=folded", "format=cpuprofile", "format=pprof",
                                          "format=speedscope"};
    g_autoptr(Profile) profile = profile_of(BUNDLE);

    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_autoptr(GString) file = written(profile, formats[i]);
        g_auto(Imported) imported = {0};
        struct error error;

        assert_int_equal(
            import_bytes(file->str, file->len, &(struct import_options){0}, &imported, &error), 0);

        g_autoptr(GString) folded = written(imported.profile, "");

        assert_contains(folded->str, "e /b.js:1:11_[j] ");
        assert_contains(folded->str, "e /b.js:1:51_[j] ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tier_mark_is_taken_off_the_name),
        cmocka_unit_test(a_perf_map_keeps_the_columns_of_a_minified_line),
        cmocka_unit_test(a_cpuprofile_keeps_columns_only_where_functions_would_merge),
        cmocka_unit_test(columns_survive_a_round_trip),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
