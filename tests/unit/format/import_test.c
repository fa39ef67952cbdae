/* What each parser makes of the shapes of its format, and of input that is wrong. */
#include "support.h"

#include <string.h>

#define FRAMES "\t          4005b1 leaf+0x11 (/bin/app)\n\t          400500 main (/bin/app)\n"
#define CALL(id, name, children)                                                                   \
    "{\"id\":" #id ",\"callFrame\":{\"functionName\":\"" name "\"},\"children\":[" children "]}"
#define SPEEDSCOPE(profile)                                                                        \
    "{\"profiles\":[" profile "],\"shared\":{\"frames\":[{\"name\":\"a\"},{\"name\":\"b\"}]}}"

static void perf_headers_are_read_whatever_their_fields(void **state)
{
    static const char *const cases[][2] = {
        {"app 12 [001] 5.250000:       1000 cpu-clock: \n", "app;main;leaf 1000\n"},
        {"app 12/13 cycles:u: \n", "app;main;leaf 1\n"},
        {"my app 2    12  5.250000: cycles: \n", "my app 2;main;leaf 1\n"},
        {"nginx: worker    12 cpu-clock: \n", "nginx: worker;main;leaf 1\n"},
        {"dd        250 cycles: \n", "dd;main;leaf 250\n"},
        {"app    12 [001] U     5.250000: cycles: \n", "app;main;leaf 1\n"},
        {"app 12 [001] 2024-01-02 10:11:12.123456 5.250000: cycles: \n", "app;main;leaf 1\n"},
        {"app 12 [001] 5.25: sched:sched_switch: prev_comm=a ==> next_prio=120\n",
         "app;main;leaf 1\n"},
        {":-1 -1/-1 [000] 5.25: cycles: \n", ":-1;main;leaf 1\n"},
        {"app    12 \n", "app;main;leaf 1\n"},
        {"app \n", "app;main;leaf 1\n"},
        {"\n", "main;leaf 1\n"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *input = g_strconcat(cases[i][0], FRAMES, NULL);
        assert_converts(input, "", cases[i][1]);
    }
}

static void perf_records_without_frames_or_a_last_blank_line_count(void **state)
{
    assert_converts("app 1 1.0: cycles:\n\napp 1 2.0: cycles:\n" FRAMES, "",
                    "app 1\napp;main;leaf 1\n");
    assert_converts("             app 1 1.0: cycles:            4005b1 leaf (/bin/app)\n"
                    "             app 1 2.0: cycles:  ffffffff81000010 idle ([kernel.kallsyms])",
                    "", "app;idle_[k] 1\napp;leaf 1\n");
}

static void perf_symbols_get_the_names_of_the_interface(void **state)
{
    static const char *const cases[][2] = {
        {"ns::f(int, char const*) const+0x4 (/lib/a (deleted))", "ns::f"},
        {"(anonymous namespace)::F::operator()(int) (/a)", "(anonymous namespace)::F::operator()"},
        {"_ZN2ns1fEi (/a)", "ns::f"},
        {"net/http.(*conn).serve+0x10 (/a)", "net/http.(*conn).serve"},
        {"_$LT$a..B$u20$as$u20$C$GT$::d::h0123456789abcdef (/a)", "<a::B as C>::d"},
        {"[unknown] (/usr/lib/libz.so.1)", "[libz.so.1]"},
        {"helper (inlined)", "helper_[i]"},
        {"JS:*get size /srv/my app.js:12:3 (/tmp/perf-1.map)", "get size /srv/my app.js:12_[j]"},
        {"LazyCompile:~ node:fs:7 (/tmp/perf-1.map)", "(anonymous) node:fs:7_[j]"},
        {"py::A.run:/srv/a.py (/tmp/perf-1.map)", "A.run (/srv/a.py)_[j]"},
        {"La/B;::c->La/D;::e+0x4 (/tmp/perf-1.map)", "a.B.c_[j];a.D.e_[i]"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *input = g_strdup_printf("p 1 1.0: cycles:\n\t 4005b1 %s\n", cases[i][0]);
        g_autofree char *expected = g_strdup_printf("p;%s 1\n", cases[i][1]);
        assert_converts(input, "", expected);
    }
}

static void perf_source_lines_and_lost_records_are_kept(void **state)
{
    const char *input =
        "p 1 1.0: cycles:\n\t 4005b1 f (/a)\n  a.c:7\n\np 1 1.1: PERF_RECORD_LOST lost 3\n";
    g_autoptr(Profile) profile = profile_of(input);

    assert_converts(input, "lines=1", "p;f (a.c:7) 1\n");
    assert_true(profile_quality(profile).lost == 0.75);
}

static void of_several_events_the_first_is_taken_unless_another_is_named(void **state)
{
    const char *input = "a 1 1.0: 5 cycles:u:\nb 1 1.1: 7 page-faults:u:\n";
    g_auto(Imported) first = {0}, named = {0}, absent = {0};
    struct error error;

    import_bytes(input, strlen(input), &(struct import_options){0}, &first, &error);
    import_bytes(input, strlen(input), &(struct import_options){.event = "page-faults"}, &named,
                 &error);
    assert_true(profile_total(first.profile).weight == 5 &&
                profile_total(named.profile).weight == 7);
    assert_string_equal(first.notes->pdata[0],
                        "took event cycles:u; --event picks another: page-faults:u");
    assert_int_equal(import_bytes(input, strlen(input), &(struct import_options){.event = "cyc"},
                                  &absent, &error),
                     -EINVAL);
    assert_contains(error.message, "it has cycles:u, page-faults:u");
}

static void tracers_keys_become_roots(void **state)
{
    assert_converts("@[\n    read+1\n    main+2\n, \n    vfs_read+3\n    entry_SYSCALL_64+4\n, "
                    "cat]: 3\n@[, sh]: 2\n",
                    "", "cat;main;read;entry_SYSCALL_64;vfs_read 3\nsh 2\n");
    assert_converts("  node\n              libc.so.1`read+0x1\n              node`main+0x2\n       "
                    "         4\n",
                    "", "node;node`main;libc.so.1`read 4\n");
    assert_converts("    vfs_read\n    --\n    read\n    -                my cat (12)\n        5\n",
                    "", "my cat;read;vfs_read_[k] 5\n");
}

static void folded_text_is_a_diff_only_if_every_line_has_two_weights(void **state)
{
    g_autoptr(Profile) diff = profile_of("a 1 2\nb 3 0\n");
    g_autoptr(Profile) plain = profile_of("worker 1 2\nb 3\n");

    assert_true(diff->info.is_diff && profile_total(diff).base == 4);
    assert_true(!plain->info.is_diff && profile_total(plain).weight == 5);
}

static void a_cpuprofile_sample_lasts_until_the_next(void **state)
{
#define NODES "{\"nodes\":[" CALL(1, "(root)", "3,2") "," CALL(2, "a", "") "," CALL(3, "b", "") "],"
    assert_converts(NODES
                    "\"samples\":[2,3],\"timeDeltas\":[500,10],\"startTime\":0,\"endTime\":517}",
                    "", "a 10\nb 7\n");
    assert_converts(NODES
                    "\"samples\":[2,3,2],\"timeDeltas\":[0,-4,10],\"startTime\":0,\"endTime\":9}",
                    "", "a 3\nb 6\n");
}

static void input_that_is_wrong_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"Dear reader,\nthis is chapter 1\nof a letter,\nand no profile.\n", "not a profile"},
        {"{\"dependencies\":{}}", "not a profile"},
        {"[\n  {\n    \"a\": [\n      1\n    ]\n  }\n]", "JSON is not a profile"},
        {"```json\n{\n  \"profiles\": [\n    1\n  ]\n}\n```\n", "starts on line 2"},
        {"{\"name\":\"r\",\"value\":2,\"children\":[{\"name\":\"a\",\"value\":\"2\"}]}",
         "node \"a\" has no number"},
        {SPEEDSCOPE("{\"events\":[{\"type\":\"O\",\"frame\":0,\"at\":\"0\"}]}"), "no number"},
        {"{\"nodes\":[", "JSON is broken"},
        {"SQLite format 3", "query --db"},
        {"PERFILE2h", "perf script"},
        {"\x1f\x8b\x08", "cut short"},
        {"{\"nodes\":[" CALL(1, "(root)", "9") "]}", "node 9"},
        {"{\"nodes\":[" CALL(1, "a", "2") "," CALL(2, "b", "1") "]}", "cycle"},
        {SPEEDSCOPE("{\"samples\":[[2]],\"weights\":[1]}"), "frame 2"},
        {SPEEDSCOPE("{\"samples\":[[0]],\"weights\":[-1]}"), "out of range"},
        {SPEEDSCOPE("{\"type\":\"evented\",\"events\":[{\"type\":\"O\",\"frame\":0,\"at\":0},"
                    "{\"type\":\"C\",\"frame\":1,\"at\":1}]}"),
         "out of order"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perf_headers_are_read_whatever_their_fields),
        cmocka_unit_test(perf_records_without_frames_or_a_last_blank_line_count),
        cmocka_unit_test(perf_symbols_get_the_names_of_the_interface),
        cmocka_unit_test(perf_source_lines_and_lost_records_are_kept),
        cmocka_unit_test(of_several_events_the_first_is_taken_unless_another_is_named),
        cmocka_unit_test(tracers_keys_become_roots),
        cmocka_unit_test(folded_text_is_a_diff_only_if_every_line_has_two_weights),
        cmocka_unit_test(a_cpuprofile_sample_lasts_until_the_next),
        cmocka_unit_test(input_that_is_wrong_is_refused_with_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
