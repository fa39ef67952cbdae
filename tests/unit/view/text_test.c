/* Each view as a table for a terminal, with the incident's known figures. */
#include "scene.h"

#include <stdlib.h>

static const char *const views[] = {"processes",  "scheduler", "tenancy", "wakers",    "blocked",
                                    "contenders", "timeline",  "heatmap", "functions", "findings"};

/* Runs of spaces become one. */
static char *words(const struct scene *scene, const char *view, const char *query)
{
    g_autofree char *asked = g_strconcat("format=text&", query, NULL);
    g_autofree char *text = scene_text(scene, view, asked);
    g_autoptr(GRegex) spaces = g_regex_new(" +", 0, 0, NULL);
    return g_regex_replace_literal(spaces, text, -1, 0, " ", 0, NULL);
}

static void each_table_has_the_known_figures_with_their_units(void **state)
{
    static const char *const cases[][3] = {
        {"processes", "limit=1", "200 hog 24 s 0.80 0 - - alive\nand 5 more"},
        {"processes", "pid=400", "400 leak 50 ms 0.00 0 - 1 MiB OOM-killed"},
        {"processes", "comm=cc&merge_short=1", "3 runs cc 300 ms"},
        {"scheduler", "pid=100", "100 101 worker-1 9 s 12 s 6 s 0 1.5 s 7.5 s 300 40.0%"},
        {"scheduler", "pid=100&limit=1", "- - others (2) 3 s"},
        {"scheduler", "pid=100&group=pool", "100 - worker-* (2) 12 s"},
        {"scheduler", "pid=100", "Run-queue latency of 300 waits"},
        {"tenancy", "pid=100", "100 101 worker-1 9 s 15 CPU0 67%, CPU2 33%"},
        {"tenancy", "pid=100", "0 0 0 0 6 s 21 s worker-1 6 s; not selected: hog 21 s"},
        {"wakers", "pid=100",
         "18 s 66.7% 21 lock 100 102 worker-2 holder in web (PID 100)\n"
         " waited in: pthread_mutex_lock < checkout < main\n"
         " woken from: pthread_mutex_unlock < refill < main\n"},
        {"blocked", "to=@40", "10 s 2023-11-14 22:14:30 sleeping lock 100 104"},
        {"contenders", "pid=100", "They queued for 12 s in all. Their own CPU quota caused 6 s"},
        {"contenders", "pid=100", "5.7 s 47.5% 120 200 hog no /batch"},
        {"timeline", "from=@0&to=@40&points=4&by=comm",
         "TIME COLLECTED TOTAL hog web\n22:14:00 100.0% 12 s 8 s 4 s ###"},
        {"timeline", "from=@0&to=@40&points=4&by=comm", "22:14:20 0.0% - - -\n"},
        {"timeline", "pid=400&kind=faults", "22:14:07 oom_kill 400 leak"},
        {"heatmap", "pid=100&match=regress", "22:14:34 3 s |@ |"},
        {"functions", "pid=100", "6 s 40.0% 6 s 40.0% 600 web parse"},
        {"functions", "pid=100", "20.0% is in code without names."},
        {"functions", "kind=faults", "1 MiB 100.0% 1 MiB 100.0% 256 web grow"},
        {"findings", "pid=100", "neighbour A neighbour, hog (PID 200)"},
        {"findings", "pid=200", "Nothing stands out."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = words(*state, cases[i][0], cases[i][1]);
        if (!strstr(text, cases[i][2]))
            fail_msg("no '%s' in\n%s", cases[i][2], text);
    }
}

static void each_view_tells_of_gaps_and_keeps_names_harmless(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        g_autofree char *text = words(*state, views[i], "from=@0&to=@40&title=\033[2J");
        assert_holds(text, "40 s from 2023-11-14 22:14:00 UTC");
        assert_holds(text, "Nothing was collected for 10 s from 2023-11-14 22:14:20 (paused");
        assert_null(strchr(text, '\033'));
    }
    g_autofree char *text = words(*state, "scheduler", "pid=100");
    assert_holds(text, "104 <b>&\" [2J");
}

static void no_match_and_no_collection_are_told_apart(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        g_autofree char *unmatched = words(*state, views[i], "pid=9");
        g_autofree char *paused = words(*state, views[i], "from=@21&to=@29");
        assert_holds(unmatched, "\n\nNo ");
        assert_holds(paused, "Nothing was collected in this range.");
        assert_null(strstr(paused, "\nNo "));
    }
}

static void a_refusal_lists_the_formats(void **state)
{
    scene_expect_refusal(*state, "wakers", "format=png", "comes as json or text");
    scene_expect_refusal(*state, "tenancy", "format=png", "comes as json, svg or text");
    scene_expect_refusal(*state, "snapshot", "format=text", "is an SQLite file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_table_has_the_known_figures_with_their_units),
        cmocka_unit_test(each_view_tells_of_gaps_and_keeps_names_harmless),
        cmocka_unit_test(no_match_and_no_collection_are_told_apart),
        cmocka_unit_test(a_refusal_lists_the_formats),
    };
    setenv("TZ", "UTC", 1);
    return cmocka_run_group_tests(tests, scene_set_up, scene_tear_down);
}
