/* Which run a diff takes for its baseline, and which part of it. */
#include "scene.h"

#include <string.h>

enum {
    END = 2000,
    JOBS = 600
};

static const struct run {
    uint32_t pid;
    uint32_t parent;
    double from;
    double to; /* 0 if it still runs */
    const char *exe;
    const char *unit;
    const char *container;
    const char *stack;
} runs[] = {
    {10, 5, 0, 400, "/rel/1/web", "", "", "main;serve"},
    {11, 5, 500, 600, "/opt/other/web", "", "", "main;crawl"},
    {12, 5, 700, 700.1, "/rel/2/web", "", "", "main;serve"},
    {13, 5, 1000, 0, "/rel/2/web", "", "", "main;serve"},
    {20, 1, 0, 900, "/bin/old-api", "api.service", "", "main;old"},
    {21, 1, 901, 0, "/bin/gateway", "api.service", "", "main;new"},
    {30, 6, 0, 900, "/app/server", "", "aaa", "main;cart"},
    {31, 7, 950, 0, "/app/server", "", "bbb", "main;mail"},
    {32, 8, 1000, 0, "/app/server", "", "ccc", "main;cart"},
    {40, 9, 100, 0, "/bin/worker", "", "", "main;work"},
    {41, 9, 101, 0, "/bin/worker", "", "", "main;work"},
    {50, 5, 0, 300, "/opt/1/node", "", "", "main;shop"},
    {51, 5, 1600, 1600, "/bin/sh", "", "", "main"},
    {51, 5, 1600, 0, "/opt/2/node", "", "", "main;shop"},
    {60, 5, 900, 900.1, "/bin/mailer", "", "", "main;version"},
    {61, 5, 901, 0, "/bin/mailer", "", "", "main;mail"},
};

static void add_run(struct scene *scene, uint64_t id, const struct run *run)
{
    const char *name = strrchr(run->exe, '/') + 1;
    g_autofree char *cgroup = g_strconcat("/system.slice/", *run->unit ? run->unit : name, NULL);
    struct store_thread thread = {id, run->pid, name};
    double to = run->to ?: END;
    store_writer_process(scene->writer, id,
                         &(struct store_process){run->pid, run->parent, scene_ns(run->from),
                                                 run->to ? scene_ns(to) : 0, .name = name,
                                                 .parent_name = run->parent == 1 ? "systemd" : "sh",
                                                 .exe = run->exe, .cgroup = cgroup,
                                                 .unit = run->unit, .container = run->container});
    store_writer_activity(
        scene->writer,
        &(struct store_activity){thread, scene_ns(run->from), scene_ns(to), {NS_PER_MS}});
    scene_burn(scene, thread, run->stack, run->from, to, (unsigned)(to - run->from) + 1);
}

static int set_up(void **state)
{
    struct scene *scene = *state = scene_new();

    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        add_run(scene, i + 1, &runs[i]);
    for (uint32_t i = 0; i < JOBS; i++)
        add_run(scene, 1000 + i,
                &(struct run){1000 + i, 4, 310 + 2 * i, 311.5 + 2 * i, "/opt/1/node", "", "",
                              "main;backup"});
    scene_burn(scene, (struct store_thread){1, 10, "web"}, "main;load_cache", 0, 50, 500);
    scene_finish(scene, END);
    return 0;
}

static json_t *diff_of(void **state, const char *processes)
{
    g_autofree char *query = g_strconcat(processes, "&from=@1700&to=@2000", NULL);

    return scene_json(*state, "diff", query);
}

static void it_is_the_run_before_in_another_folder_without_its_warm_up(void **state)
{
    json_auto_t *answer = diff_of(state, "pid=13");

    assert_text(answer, "baseline.type", "previous_run");
    assert_number(answer, "baseline.runs.0.pid", 10);
    assert_second(answer, "base.from", 99);
    assert_second(answer, "base.to", 399);
    assert_size(answer, "changes", 0);
}

static void a_unit_is_one_service_whatever_it_runs(void **state)
{
    json_auto_t *answer = diff_of(state, "unit=api");

    assert_number(answer, "baseline.runs.0.pid", 20);
    assert_text(answer, "changes.0.name", "new");
    assert_text(answer, "changes.1.name", "old");
}

static void containers_with_one_path_go_by_their_code(void **state)
{
    json_auto_t *answer = diff_of(state, "container=ccc");

    assert_size(answer, "baseline.runs", 1);
    assert_text(answer, "baseline.parameters.base_container", "aaa");
}

static void it_is_found_behind_hundreds_of_other_scripts_and_after_an_exec(void **state)
{
    json_auto_t *answer = diff_of(state, "pid=51");

    assert_size(answer, "baseline.runs", 1);
    assert_number(answer, "baseline.runs.0.pid", 50);
}

static void first_runs_workers_slices_and_the_host_get_the_span_before(void **state)
{
    static const char *const selections[] = {"pid=41", "pid=61", "cgroup=/system.slice",
                                             "kind=cpu"};

    for (size_t i = 0; i < G_N_ELEMENTS(selections); i++) {
        json_auto_t *answer = diff_of(state, selections[i]);
        assert_text(answer, "baseline.type", "span_before");
        assert_second(answer, "base.from", 1400);
        assert_second(answer, "base.to", 1700);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_the_run_before_in_another_folder_without_its_warm_up),
        cmocka_unit_test(a_unit_is_one_service_whatever_it_runs),
        cmocka_unit_test(containers_with_one_path_go_by_their_code),
        cmocka_unit_test(it_is_found_behind_hundreds_of_other_scripts_and_after_an_exec),
        cmocka_unit_test(first_runs_workers_slices_and_the_host_get_the_span_before),
    };

    return cmocka_run_group_tests(tests, set_up, scene_tear_down);
}
