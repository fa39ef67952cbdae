/* The views made from samples and waits. */
#include "scene.h"

static void every_answer_tells_its_gaps_and_unnamed_share(void **state)
{
    json_auto_t *answer = scene_json(*state, "profile", "pid=100&format=flat");
    assert_second(answer, "from", 0);
    assert_second(answer, "quality.gaps.0.from", 20);
    assert_second(answer, "quality.gaps.0.to", 30);
    assert_text(answer, "quality.gaps.0.reason", "paused");
    assert_number(answer, "quality.samples", 1500);
    assert_number(answer, "quality.unnamed", 0.2);
    assert_text(answer, "quality.unnamed_modules.0.module", "/opt/web");
    assert_number(answer, "total", 1500);
}

static void functions_have_self_and_total_time(void **state)
{
    json_auto_t *answer = scene_json(*state, "functions", "pid=100&to=@20&from=@0");
    assert_text(answer, "unit", "nanoseconds");
    assert_number(answer, "total", 8e9);
    assert_text(answer, "functions.0.name", "parse");
    assert_number(answer, "functions.0.self", 4e9);
    assert_number(answer, "functions.0.samples", 400);

    json_auto_t *objects = scene_json(*state, "functions", "kind=faults&weight=count");
    assert_number(objects, "functions.0.self", 256);
}

static void a_diff_is_scaled_by_time_and_leaves_out_what_stayed(void **state)
{
    json_auto_t *answer =
        scene_json(*state, "diff", "pid=100&from=@30&to=@40&base_from=@0&base_to=@20");
    assert_size(answer, "changes", 1);
    assert_text(answer, "changes.0.name", "regress");
    assert_number(answer, "changes.0.self", 3e9);
    assert_number(answer, "changes.0.base_self", 0);
    assert_number(answer, "base.total", 8e9);
}

static void a_gap_in_the_baseline_is_not_taken_for_idleness(void **state)
{
    json_auto_t *answer =
        scene_json(*state, "diff", "comm=hog&from=@30&to=@40&base_from=@10&base_to=@30");
    assert_size(answer, "changes", 0);
}

static void a_timeline_shows_gaps_marks_and_the_largest_series(void **state)
{
    json_auto_t *answer = scene_json(*state, "timeline", "from=@0&to=@40&points=4&by=unit&limit=1");
    assert_number(answer, "step_ns", 10e9);
    assert_number(answer, "covered_ns.1", 10e9);
    assert_number(answer, "covered_ns.2", 0);
    assert_number(answer, "total.3", 15e9);
    assert_text(answer, "series.0.name", "(none)");
    assert_true(json_is_true(at(answer, "series.1.other")));
    assert_number(answer, "series.1.values.3", 7e9);
    assert_text(answer, "marks.0.type", "oom_kill");
    assert_second(answer, "marks.0.time", 7);
}

static void a_timeline_splits_by_mode_and_obeys_match(void **state)
{
    json_auto_t *modes = scene_json(*state, "timeline", "pid=100&by=mode");
    assert_text(modes, "series.1.name", "kernel");
    assert_number(modes, "series.1.total", 3e9);

    json_auto_t *matched = scene_json(*state, "timeline", "match=serve&drop=^parse$&by=thread");
    assert_number(matched, "series.0.total", 6e9);
    assert_number(matched, "series.1.total", 3e9);

    json_auto_t *pools = scene_json(*state, "timeline", "pid=100&by=thread&group=pool");
    assert_text(pools, "series.0.name", "worker-*");
    assert_number(pools, "series.0.total", 15e9);
}

static void match_and_drop_see_the_same_frames_in_every_view(void **state)
{
    static const struct {
        const char *query;
        double total_ns;
    } cases[] = {
        {"match=^hog$", 24e9},
        {"drop=^hog$", 15e9},
        {"match=^worker.1$&group=thread", 9e9},
        {"match=^worker.[*]$&group=pool", 15e9},
        {"match=^worker.1$", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *query = g_strconcat(cases[i].query, "&from=@0&to=@60&points=1", NULL);
        json_auto_t *functions = scene_json(*state, "functions", query);
        json_auto_t *timeline = scene_json(*state, "timeline", query);
        assert_number(functions, "total", cases[i].total_ns);
        assert_number(timeline, "total.0", cases[i].total_ns);
    }
}

static void a_heat_map_puts_a_burst_in_its_cell(void **state)
{
    json_auto_t *answer = scene_json(*state, "heatmap", "from=@30&to=@40&match=regress");
    assert_size(answer, "columns", 10);
    assert_size(answer, "columns.3", 0);
    assert_size(answer, "columns.4", 50);
    assert_number(answer, "columns.4.0", 3e9);
    assert_number(answer, "max", 3e9);
}

static void wakers_pair_stacks_and_blame_no_thread_for_an_interrupt(void **state)
{
    json_auto_t *answer = scene_json(*state, "wakers", "pid=100&exclude=kernel");
    assert_number(answer, "total_ns", 27e9);
    assert_number(answer, "wakers.0.wait_ns", 18e9);
    assert_size(answer, "wakers.0.blocked.stack", 3);
    assert_text(answer, "wakers.0.waker.name", "holder");
    assert_text(answer, "wakers.0.waker.stack.1", "refill");
    assert_true(json_is_true(at(answer, "wakers.1.waker.interrupt")));
    assert_number(answer, "wakers.1.waker.pid", 0);

    json_auto_t *sleeps = scene_json(*state, "wakers", "reason=sleep");
    assert_number(sleeps, "total_ns", 9e9);
}

static void a_blocked_thread_has_its_stack_and_start(void **state)
{
    json_auto_t *answer = scene_json(*state, "blocked", "from=@35&to=@38");
    assert_size(answer, "threads", 1);
    assert_second(answer, "threads.0.since", 30);
    assert_number(answer, "threads.0.wait_ns", 8e9);
    assert_text(answer, "threads.0.stack.1", "transfer");
}

static void a_view_refuses_what_it_cannot_show(void **state)
{
    scene_expect_refusal(*state, "timeline", "by=colour", "by: 'colour' is not one of process");
    scene_expect_refusal(*state, "heatmap", "from=@0&to=@3601", "at most an hour");
    scene_expect_refusal(*state, "processes", "format=svg", "format: processes comes as json");
    scene_expect_refusal(*state, "scheduler", "base_pid=1", "diff does");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_answer_tells_its_gaps_and_unnamed_share),
        cmocka_unit_test(functions_have_self_and_total_time),
        cmocka_unit_test(a_diff_is_scaled_by_time_and_leaves_out_what_stayed),
        cmocka_unit_test(a_gap_in_the_baseline_is_not_taken_for_idleness),
        cmocka_unit_test(a_timeline_shows_gaps_marks_and_the_largest_series),
        cmocka_unit_test(a_timeline_splits_by_mode_and_obeys_match),
        cmocka_unit_test(match_and_drop_see_the_same_frames_in_every_view),
        cmocka_unit_test(a_heat_map_puts_a_burst_in_its_cell),
        cmocka_unit_test(wakers_pair_stacks_and_blame_no_thread_for_an_interrupt),
        cmocka_unit_test(a_blocked_thread_has_its_stack_and_start),
        cmocka_unit_test(a_view_refuses_what_it_cannot_show),
    };
    return cmocka_run_group_tests(tests, scene_set_up, scene_tear_down);
}
