/* The views made from exact counters, and their pictures. */
#include "scene.h"

static void processes_come_busiest_first_with_exact_time(void **state)
{
    json_auto_t *answer = scene_json(*state, "processes", "from=@0&to=@40&points=4");
    assert_size(answer, "processes", 6);
    assert_text(answer, "processes.0.name", "hog");
    assert_number(answer, "processes.1.on_cpu_ns", 12e9);
    assert_number(answer, "processes.1.runnable_ns", 12e9);
    assert_text(answer, "processes.1.unit", "web.service");
    assert_true(json_is_null(at(answer, "processes.1.exited")));
    assert_number(answer, "processes.1.sparkline.1", 0.4);
    assert_number(answer, "processes.1.sparkline.2", 0);
    assert_number(answer, "processes.5.fault_bytes", 1 << 20);
    assert_second(answer, "processes.5.exited", 7);
}

static void short_lives_merge_by_executable_but_an_oom_kill_stays_apart(void **state)
{
    json_auto_t *answer = scene_json(*state, "processes", "merge_short=1&limit=3");
    assert_number(answer, "processes.2.count", 3);
    assert_number(answer, "processes.2.pid", 302);
    assert_number(answer, "processes.2.on_cpu_ns", 0.3e9);
    assert_number(answer, "omitted", 1);
}

static void the_scheduler_gives_four_times_and_four_kinds_of_switch(void **state)
{
    json_auto_t *answer = scene_json(*state, "scheduler", "pid=100");
    json_t *thread = at(answer, "threads.0");
    assert_text(thread, "name", "worker-1");
    assert_number(thread, "on_cpu_ns", 9e9);
    assert_number(thread, "runnable_ns", 12e9);
    assert_number(thread, "throttled_ns", 6e9);
    assert_number(thread, "sleeping_ns", 7.5e9);
    assert_number(thread, "uninterruptible_ns", 1.5e9);
    assert_number(thread, "switches.preempted", 120);
    assert_number(thread, "switches.sleeping", 90);
    assert_number(thread, "switches.uninterruptible", 60);
    assert_number(thread, "switches.other", 30);
    assert_text(answer, "threads.2.name", SCENE_MARKUP);
}

static void percentiles_lie_in_their_bins_and_under_the_maximum(void **state)
{
    json_auto_t *answer = scene_json(*state, "scheduler", "pid=100");
    assert_number(answer, "latency.count", 300);
    assert_in_range(json_integer_value(at(answer, "latency.p50_ns")), 2048, 4096);
    assert_in_range(json_integer_value(at(answer, "latency.p99_ns")), 4194304, 6000000);
    assert_number(answer, "latency.max_ns", 6e6);
    assert_size(answer, "latency.buckets", 12);
    assert_number(answer, "latency.buckets.0.from_ns", 2048);
}

static void pools_and_the_rest_keep_totals(void **state)
{
    json_auto_t *pools = scene_json(*state, "scheduler", "pid=100&group=pool");
    assert_text(pools, "threads.0.name", "worker-*");
    assert_number(pools, "threads.0.count", 2);
    assert_number(pools, "threads.0.on_cpu_ns", 12e9);

    json_auto_t *cut = scene_json(*state, "scheduler", "pid=100&limit=1");
    assert_number(cut, "omitted", 2);
    assert_number(cut, "rest.sleeping_ns", 57e9);
}

static void tenancy_runs_both_ways_with_siblings_adjacent(void **state)
{
    json_auto_t *answer = scene_json(*state, "tenancy", "pid=100&from=@0&to=@40&points=4");
    assert_number(answer, "threads.0.migrations", 15);
    assert_size(answer, "threads.0.cpus", 2);
    assert_number(answer, "threads.0.cpus.1.cpu", 2);
    assert_number(answer, "threads.0.cpus.1.on_cpu_ns", 3e9);

    assert_number(answer, "cpus.1.cpu", 2);
    assert_text(answer, "cpus.1.threads.1.name", "worker-2");
    assert_size(answer, "cpus.1.others", 0);
    assert_text(answer, "cpus.0.others.0.name", "hog");
    assert_number(answer, "cpus.0.others_ns", 21e9);
    assert_number(answer, "cpus.0.timeline.1", 0.2);
    assert_number(answer, "cpus.0.timeline.2", 0);
}

static void contenders_tell_a_neighbour_from_the_quota_and_from_oneself(void **state)
{
    json_auto_t *answer = scene_json(*state, "contenders", "pid=100");
    assert_number(answer, "runnable_ns", 12e9);
    assert_number(answer, "quota_ns", 6e9);
    assert_text(answer, "processes.0.name", "hog");
    assert_number(answer, "processes.0.delay_ns", 5.7e9);
    assert_true(json_is_false(at(answer, "processes.0.own")));
    assert_true(json_is_true(at(answer, "processes.1.own")));
    assert_text(answer, "cgroups.0.cgroup", "/batch");
}

static void assert_well_formed(const char *svg)
{
    g_autoptr(GMarkupParseContext) parser =
        g_markup_parse_context_new(&(GMarkupParser){0}, 0, NULL, NULL);
    assert_true(g_markup_parse_context_parse(parser, svg, -1, NULL));
    assert_true(g_markup_parse_context_end_parse(parser, NULL));
    assert_null(strstr(svg, "<b>"));
    assert_null(strchr(svg, '\033'));
    assert_false(g_regex_match_simple("\\b(nan|inf)\\b", svg, 0, 0));
}

static void pictures_give_shares_and_figures_and_keep_names_as_text(void **state)
{
    g_autofree char *scheduler = scene_text(*state, "scheduler", "pid=100&format=svg");
    assert_well_formed(scheduler);
    assert_holds(scheduler, "worker-1 (101)/Runnable (20.00%): 6");
    assert_holds(scheduler, "worker-1 (101)/Throttled (20.00%): 6");
    assert_holds(scheduler, "worker-1 (101)/Preempted (40.00%): 120 switches");
    assert_holds(scheduler, "was not collected");

    g_autofree char *tenancy = scene_text(*state, "tenancy", "pid=100&format=svg");
    assert_well_formed(tenancy);
    assert_holds(tenancy, "worker-2 (102)/CPU1 (75.00%): 2.25");
    assert_holds(tenancy, "not selected: hog 21");

    g_autofree char *empty = scene_text(*state, "tenancy", "pid=9&format=svg");
    assert_well_formed(empty);
    assert_holds(empty, "No thread matches");
}

static struct scene *large_machine(void)
{
    enum {
        CPUS = 256,
        THREADS = 2000,
        VISITED = 12
    };
    struct scene *scene = scene_new();
    struct store_cpu cpus[CPUS];
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        cpus[cpu] = (struct store_cpu){cpu, cpu % 64, cpu % 128 / 64, cpu % 128 / 64};
    store_writer_topology(scene->writer, cpus, CPUS);
    store_writer_process(scene->writer, 1, &(struct store_process){1, .name = "big"});

    for (uint32_t tid = 1; tid <= THREADS; tid++) {
        g_autofree char *name = g_strdup_printf("pool-%u", tid);
        struct store_cpu_time times[VISITED];
        for (uint32_t i = 0; i < VISITED; i++)
            times[i] =
                (struct store_cpu_time){(tid * 7 + i * 19) % CPUS, 10 * NS_PER_SECOND / (tid + 20)};
        struct store_activity activity = {{1, tid, name}, scene_ns(0),
                                          scene_ns(10),   {VISITED * times[0].on_cpu_ns},
                                          times,          VISITED};
        store_writer_activity(scene->writer, &activity);
    }
    scene_finish(scene, 10);
    return scene;
}

static void a_large_machine_fits_three_screens(void **state)
{
    struct scene *scene = large_machine();
    g_autofree char *svg = scene_text(scene, "tenancy", "format=svg");
    scene_free(scene);
    assert_well_formed(svg);
    assert_holds(svg, "1940 more threads");
    assert_holds(svg, ">CPU255<");
    assert_in_range(strtol(strstr(svg, "height=\"") + strlen("height=\""), NULL, 10), 1000, 2700);
}

/* Half of a bucket of 10 s: a thread that ran for all of those 5 s is shown with 2.5 s. */
static void a_range_that_cuts_a_bucket_says_how_far_its_counters_may_be_off(void **state)
{
    json_auto_t *cut = scene_json(*state, "scheduler", "from=@5&to=@20");
    json_auto_t *whole = scene_json(*state, "scheduler", "from=@0&to=@20");
    json_auto_t *samples = scene_json(*state, "functions", "from=@5&to=@20");
    g_autofree char *text = scene_text(*state, "scheduler", "from=@5&to=@20&format=text");
    assert_number(cut, "quality.averaging_error", 2.5 / 15);
    assert_holds(text, "off by 17%");
    assert_null(json_object_get(at(whole, "quality"), "averaging_error"));
    assert_null(json_object_get(at(samples, "quality"), "averaging_error"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(processes_come_busiest_first_with_exact_time),
        cmocka_unit_test(short_lives_merge_by_executable_but_an_oom_kill_stays_apart),
        cmocka_unit_test(the_scheduler_gives_four_times_and_four_kinds_of_switch),
        cmocka_unit_test(percentiles_lie_in_their_bins_and_under_the_maximum),
        cmocka_unit_test(a_range_that_cuts_a_bucket_says_how_far_its_counters_may_be_off),
        cmocka_unit_test(pools_and_the_rest_keep_totals),
        cmocka_unit_test(tenancy_runs_both_ways_with_siblings_adjacent),
        cmocka_unit_test(contenders_tell_a_neighbour_from_the_quota_and_from_oneself),
        cmocka_unit_test(pictures_give_shares_and_figures_and_keep_names_as_text),
        cmocka_unit_test(a_large_machine_fits_three_screens),
    };
    return cmocka_run_group_tests(tests, scene_set_up, scene_tear_down);
}
