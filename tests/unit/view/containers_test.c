/* Containers' names select processes, and tell which runs are of one service. */
#include "scene.h"

enum {
    END = 2000
};

/* All run /app/server. */
static const struct run {
    double from;
    double to; /* 0 if it still runs */
    const char *id;
    const char *space;
    const char *pod;
    const char *name;
    const char *workload;
    const char *stack;
} runs[] = {
    {0, 1005, "a1", "shop", "cart-1", "app", "cart", "main;old_code"},
    {0, 990, "a2", "staging", "cart-9", "app", "cart", "main;rewritten"},
    {500, 995, "a3", "shop", "mail-1", "app", "mail", "main;rewritten"},
    {999, 0, "a4", "shop", "cart-2", "POD", "cart", "main;pause"},
    {1000, 0, "a5", "shop", "cart-2", "app", "cart", "main;rewritten"},
    {100, 0, "db6", "shop", "web-1", "nginx", "web", "main;serve"},
    {101, 0, "b7", "shop", "web-2", "nginx", "web", "main;serve"},
    {0, 300, "c8", "", "", "db", "", "main;old_query"},
    {301, 0, "c9", "", "", "db", "", "main;query"},
};

static int set_up(void **state)
{
    struct scene *scene = *state = scene_new();

    for (uint32_t pid = 1; pid <= G_N_ELEMENTS(runs); pid++) {
        const struct run *run = &runs[pid - 1];
        struct store_thread thread = {pid, pid, "server"};
        double to = run->to ?: END;

        store_writer_process(scene->writer, pid,
                             &(struct store_process){
                                 pid, 100 + pid, scene_ns(run->from), run->to ? scene_ns(to) : 0,
                                 .name = "server", .parent_name = "runc", .exe = "/app/server",
                                 .container = run->id, .pod = run->pod, .pod_namespace = run->space,
                                 .container_name = run->name, .workload = run->workload});
        store_writer_activity(
            scene->writer,
            &(struct store_activity){thread, scene_ns(run->from), scene_ns(to), {NS_PER_MS}});
        scene_burn(scene, thread, run->stack, run->from, to, (unsigned)(to - run->from));
    }
    scene_finish(scene, END);
    return 0;
}

static json_t *ask(void **state, const char *view, const char *processes)
{
    g_autofree char *query = g_strconcat(processes, "&from=@1700&to=@2000", NULL);

    return scene_json(*state, view, query);
}

static void the_previous_run_is_of_the_same_workload_whatever_its_code(void **state)
{
    static const char *const cases[][3] = {
        {"pod=cart-2", "baseline.parameters.base_pod", "shop/cart-1"},
        {"workload=cart&namespace=shop", "baseline.parameters.base_namespace", "shop"},
        {"container=a5", "baseline.parameters.base_container", "a1"},
        {"container=app&workload=cart", "baseline.parameters.base_container", "app"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *answer = ask(state, "diff", cases[i][0]);

        assert_size(answer, "baseline.runs", 1);
        assert_number(answer, "baseline.runs.0.pid", 1);
        assert_text(answer, cases[i][1], cases[i][2]);
    }
}

static void a_named_container_follows_the_one_that_it_replaced(void **state)
{
    json_auto_t *answer = ask(state, "diff", "container=db");

    assert_number(answer, "baseline.runs.0.pid", 8);
}

static void a_replica_is_no_earlier_run(void **state)
{
    json_auto_t *answer = ask(state, "diff", "pod=web-2");

    assert_text(answer, "baseline.type", "span_before");
}

static void a_name_wins_over_the_start_of_an_id(void **state)
{
    json_auto_t *by_name = ask(state, "processes", "container=db");
    json_auto_t *by_id = ask(state, "processes", "container=d");

    assert_size(by_name, "processes", 1);
    assert_text(by_name, "processes.0.container", "c9");
    assert_size(by_id, "processes", 1);
    assert_text(by_id, "processes.0.container", "db6");
}

static void a_pods_processes_are_one_row(void **state)
{
    json_auto_t *answer = ask(state, "processes", "group=pod&workload=cart");

    assert_size(answer, "processes", 1);
    assert_number(answer, "processes.0.count", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_previous_run_is_of_the_same_workload_whatever_its_code),
        cmocka_unit_test(a_named_container_follows_the_one_that_it_replaced),
        cmocka_unit_test(a_replica_is_no_earlier_run),
        cmocka_unit_test(a_name_wins_over_the_start_of_an_id),
        cmocka_unit_test(a_pods_processes_are_one_row),
    };

    return cmocka_run_group_tests(tests, set_up, scene_tear_down);
}
