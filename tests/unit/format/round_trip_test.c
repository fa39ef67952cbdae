/* Random profiles keep each stack's weight through every format that can be read back. */
#include "support.h"

#include <string.h>

enum {
    PROFILES = 150,
    DEEP = 20000
};

static const char *const readable_formats[] = {"format=folded",        "format=json",
                                               "format=json&pretty=1", "format=pprof",
                                               "format=cpuprofile",    "format=speedscope"};

static const char *const labels[] = {
    "main",
    "ns::f<a, b>",
    "schedule_[k]",
    "helper_[i]",
    "java.util.HashMap.put_[j]",
    "stub_[j]",
    "render /srv/app.js:12_[j]",
    "render /srv/other.js:3_[j]",
    "(anonymous) node:fs:1_[j]",
    "A.run (/srv/app.py)_[j]",
    "libfoo.so+0x1a20",
    "[incomplete]",
    "[io 0]",
    "x) R (y",
    "<b>&\"\\",
    "</script>",
    "héllo 世界",
    "(idle)",
    "LazyCompile:*f /a.js:1",
    "byte[]",
};

static char *random_folded(GRand *random, bool has_fractions)
{
    GString *text = g_string_new(NULL);

    for (int line = g_rand_int_range(random, 1, 30); line > 0; line--) {
        g_string_append(text, "app");
        for (int depth = g_rand_int_range(random, 0, 7); depth > 0; depth--)
            g_string_append_printf(text, ";%s",
                                   labels[g_rand_int_range(random, 0, G_N_ELEMENTS(labels))]);
        g_string_append_printf(text, " %d",
                               g_rand_int_range(random, 1, 1 << g_rand_int_range(random, 1, 24)));
        if (has_fractions)
            g_string_append_printf(text, ".%03d", g_rand_int_range(random, 0, 1000));
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, false);
}

static void assert_round_trips(const struct profile *profile)
{
    g_autoptr(GString) expected = written(profile, "");

    for (size_t i = 0; i < G_N_ELEMENTS(readable_formats); i++) {
        g_autoptr(GString) bytes = written(profile, readable_formats[i]);
        g_auto(Imported) imported = {0};
        struct error error;
        if (import_bytes(bytes->str, bytes->len, &(struct import_options){0}, &imported, &error))
            fail_msg("%s: %s", readable_formats[i], error.message);
        g_autoptr(GString) again = written(imported.profile, "");
        if (!g_string_equal(again, expected))
            fail_msg("%s gave\n%.3000s\nfor\n%.3000s", readable_formats[i], again->str,
                     expected->str);
    }
}

static void every_stack_keeps_its_name_and_weight(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);

    for (int i = 0; i < PROFILES; i++) {
        g_autofree char *text = random_folded(random, i % 2);
        g_autoptr(Profile) profile = profile_of(text);
        assert_round_trips(profile);
    }
}

static void reshaping_keeps_the_total(void **state)
{
    static const char *const queries[] = {"exclude=c", "exclude=js,inlined&collapse=1",
                                          "invert=1&lines=1"};
    g_autoptr(GRand) random = g_rand_new_with_seed(11);

    for (int i = 0; i < PROFILES; i++) {
        g_autofree char *text = random_folded(random, false);
        g_autoptr(Profile) profile = profile_of(text);
        g_autoptr(GString) folded = written(profile, queries[i % G_N_ELEMENTS(queries)]);
        g_autoptr(Profile) reshaped = profile_of(folded->str);
        assert_true(profile_total(reshaped).weight == profile_total(profile).weight);
    }
}

static void nothing_recurses_on_the_depth_of_a_stack(void **state)
{
    static const char *const pictures[] = {"format=svg", "format=png&width=200", "format=html",
                                           "format=text"};
    g_autoptr(GString) text = g_string_new("main");

    for (int i = 0; i < DEEP; i++)
        g_string_append(text, ";f");
    g_autoptr(Profile) profile = profile_of(g_string_append(text, " 3\n")->str);
    assert_round_trips(profile);
    for (size_t i = 0; i < G_N_ELEMENTS(pictures); i++) {
        g_autoptr(GString) picture = written(profile, pictures[i]);
        assert_true(picture->len > 100);
    }
}

static void names_that_would_break_folded_text_leave_its_total_alone(void **state)
{
    static const char *const names[] = {"a;b 12", "line\nbreak", "", "# hash", " ",
                                        "12",     "cut \xe4\xb8"};
    g_autoptr(Profile) profile = profile_new();

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint32_t frame = profile_intern_name(profile, FRAME_THREAD, names[i]);
        g_autoptr(Profile) alone = profile_new();
        profile_add(profile, profile_push(profile, STACK_ROOT, frame), (struct measure){1, 1});
        frame = profile_intern_name(alone, FRAME_THREAD, names[i]);
        profile_add(alone, profile_push(alone, STACK_ROOT, frame), (struct measure){5, 5});
        g_autoptr(GString) folded = written(alone, "");
        g_autoptr(Profile) again = profile_of(folded->str);
        assert_true(profile_total(again).weight == 5 && !again->info.is_diff &&
                    again->stacks->len == 2);
    }
    g_autoptr(GString) json = written(profile, "format=json");
    assert_true(g_utf8_validate(json->str, (gssize)json->len, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stack_keeps_its_name_and_weight),
        cmocka_unit_test(reshaping_keeps_the_total),
        cmocka_unit_test(nothing_recurses_on_the_depth_of_a_stack),
        cmocka_unit_test(names_that_would_break_folded_text_leave_its_total_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
