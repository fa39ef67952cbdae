/* Findings speak where the data supports them, and only there. */
#include "scene.h"

#include "view/findings/packages.h"

static char *sentences(const struct scene *scene, const char *query)
{
    json_auto_t *answer = scene_json(scene, "findings", query);
    GString *text = g_string_new("");
    json_t *findings = at(answer, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        g_string_append_printf(text, "%s: %s\n",
                               json_string_value(at(json_array_get(findings, i), "type")),
                               json_string_value(at(json_array_get(findings, i), "text")));
    return g_string_free(text, false);
}

static void each_trouble_of_the_incident_is_named(void **state)
{
    g_autofree char *text = sentences(*state, "pid=100");
    assert_holds(text, "throttled: Its own CPU quota held web back for 6");
    assert_holds(text, "25% of the time that it wanted a CPU");
    assert_holds(text, "neighbour: A neighbour, hog (PID 200)");
    assert_holds(text, "for a lock in checkout.");
    assert_holds(text, "on a lock in transfer.");
    assert_holds(text,
                 "unnamed: 20% of the CPU time is in code without names, most of it in /opt/web");

    g_autofree char *killed = sentences(*state, "pid=400");
    assert_holds(killed, "oom_kill: The kernel killed leak (PID 400)");
}

static void a_process_that_only_computes_has_none(void **state)
{
    g_autofree char *text = sentences(*state, "pid=200");
    assert_string_equal(text, "");
}

static void an_idle_pool_is_no_lock_but_a_collector_thread_is_gc(void **state)
{
    struct scene *scene = scene_new();
    struct store_thread idler = {1, 2, "idler"};
    struct store_stack idling = scene_stack("main;pthread_cond_wait;__lll_lock_wait");
    store_writer_process(scene->writer, 1, &(struct store_process){1, .name = "java"});
    store_writer_wait_begin(scene->writer,
                            &(struct store_wait){idler, STORE_WAIT_STACK, idling, scene_ns(0),
                                                 STATE_SLEEPING, REASON_LOCK});
    store_writer_wakeup(scene->writer,
                        &(struct store_wakeup){idler, idling, REASON_LOCK, STORE_WAKER_UNKNOWN,
                                               .time_ns = scene_ns(1), 1, NS_PER_MINUTE});
    store_writer_activity(
        scene->writer,
        &(struct store_activity){{1, 1, "main"}, scene_ns(0), scene_ns(10), {10 * NS_PER_SECOND}});
    scene_burn(scene, (struct store_thread){1, 3, "GC Thread#0"}, "work", 0, 10, 300);
    scene_burn(scene, (struct store_thread){1, 1, "main"}, "main;read_[k]", 0, 10, 700);
    scene_finish(scene, 120);

    g_autofree char *text = sentences(scene, "pid=1");
    scene_free(scene);
    assert_string_equal(text, "kernel: 70% of the CPU time of java is spent in the kernel. 100% of "
                              "that is in main, most of it in its call of read.\n"
                              "gc: Garbage collection takes 30% of the CPU time of java. It most "
                              "often interrupts work.\n");
}

static void stolen_time_is_shown_wherever_runnable_time_is(void **state)
{
    struct scene *scene = scene_new();
    store_writer_process(scene->writer, 1, &(struct store_process){1, .name = "guest"});
    store_writer_activity(scene->writer,
                          &(struct store_activity){.thread = {1, 1, "guest"},
                                                   .from_ns = scene_ns(0),
                                                   .to_ns = scene_ns(10),
                                                   .counters = {.on_cpu_ns = 6 * NS_PER_SECOND,
                                                                .runnable_ns = 4 * NS_PER_SECOND,
                                                                .stolen_ns = 3 * NS_PER_SECOND}});
    scene_finish(scene, 120);

    g_autofree char *text = sentences(scene, "pid=1");
    g_autofree char *picture = scene_text(scene, "scheduler", "format=svg");
    json_auto_t *scheduler = scene_json(scene, "scheduler", "pid=1");
    json_auto_t *contenders = scene_json(scene, "contenders", "pid=1");
    scene_free(scene);
    assert_holds(text, "stolen: The hypervisor or interrupts took the CPU for 3");
    assert_holds(text, "30% of the time");
    assert_holds(picture, "/Stolen (30.00%)");
    assert_holds(picture, "/Runnable (10.00%)");
    assert_number(scheduler, "threads.0.stolen_ns", 3e9);
    assert_number(contenders, "stolen_ns", 3e9);
}

static void trouble_is_found_below_a_thousand_heavier_rows(void **state)
{
    enum {
        OTHERS = 1100,
        VICTIM
    };
    struct scene *scene = scene_new();
    for (uint32_t id = 1; id <= VICTIM; id++) {
        bool is_victim = id == VICTIM;
        struct store_thread thread = {id, id, is_victim ? "stuck" : "idler"};
        store_writer_process(scene->writer, id, &(struct store_process){id, .name = "job"});
        store_writer_activity(scene->writer,
                              &(struct store_activity){
                                  thread, scene_ns(0), scene_ns(1), {is_victim ? 1 : NS_PER_MS}});
        store_writer_wait_begin(
            scene->writer,
            &(struct store_wait){thread, STORE_WAIT_STACK,
                                 scene_stack(is_victim ? "main;pthread_mutex_lock" : "main;read"),
                                 scene_ns(is_victim ? 5 : 1), STATE_SLEEPING, REASON_LOCK});
    }
    struct store_thread leak = {VICTIM + 1, 4000, "leak"};
    store_writer_process(scene->writer, leak.process,
                         &(struct store_process){4000, 1, scene_ns(5), scene_ns(7), true, "leak"});
    store_writer_activity(scene->writer,
                          &(struct store_activity){leak, scene_ns(5), scene_ns(6), {1}});
    scene_finish(scene, 120);

    g_autofree char *text = sentences(scene, "");
    scene_free(scene);
    assert_holds(text, "oom_kill: The kernel killed leak (PID 4000)");
    assert_holds(text, "blocked: The thread stuck of job (PID 1101) has been blocked");
}

static void advice_names_the_package_that_has_the_symbols(void **state)
{
    static const char *const cases[][2] = {
        {"/usr/bin/dpkg-query", "package dpkg-dbgsym,"},
        {"/usr/bin/bash", "package bash-dbgsym,"},
        {"/usr/bin/python3.11", "package python3.11-dbg,"},
        {"/usr/bin/dpkg-*", "its debug file"},
        {"/opt/web", "its debug file"},
        {"", "perf map"},
    };
    if (!g_file_test("/usr/bin/python3.11", G_FILE_TEST_EXISTS) ||
        !g_file_test("/usr/bin/dpkg-query", G_FILE_TEST_EXISTS))
        skip();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *advice = packages_symbol_advice(cases[i][0]);
        assert_holds(advice, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_trouble_of_the_incident_is_named),
        cmocka_unit_test(a_process_that_only_computes_has_none),
        cmocka_unit_test(an_idle_pool_is_no_lock_but_a_collector_thread_is_gc),
        cmocka_unit_test(stolen_time_is_shown_wherever_runnable_time_is),
        cmocka_unit_test(trouble_is_found_below_a_thousand_heavier_rows),
        cmocka_unit_test(advice_names_the_package_that_has_the_symbols),
    };
    return cmocka_run_group_tests(tests, scene_set_up, scene_tear_down);
}
