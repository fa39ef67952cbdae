/* What the dashboard asks for: snapshots that open as they were taken, stripes, and storms. */
#include <glib/gstdio.h>

#include "base/cleanup.h"
#include "scene.h"
#include "store/read/reader.h"
#include "view/view.h"

#define MS(count) ((int64_t)(count)*NS_PER_MS)

enum {
    OLD = 1,
    NEW,
    NEIGHBOUR,
    FIRST_RUN,
    POLLS = 70
};

static const struct store_thread old_web = {OLD, 11, "web"};
static const struct store_thread new_web = {NEW, 12, "web"};
static const struct store_thread neighbour = {NEIGHBOUR, 13, "secret"};

static void add_time(struct scene *scene, struct store_thread thread, double from, double to,
                     int64_t on_cpu_ns)
{
    store_writer_activity(scene->writer,
                          &(struct store_activity){thread,
                                                   scene_ns(from),
                                                   scene_ns(to),
                                                   {on_cpu_ns},
                                                   &(struct store_cpu_time){0, on_cpu_ns},
                                                   1});
}

static void add_run(struct scene *scene, const char *name, const char *parent, double from)
{
    static uint32_t runs;
    uint32_t id = FIRST_RUN + runs++;
    struct store_thread thread = {id, 1000 + id, name};

    store_writer_process(scene->writer, id,
                         &(struct store_process){thread.tid, 1, scene_ns(from),
                                                 scene_ns(from + 0.05), .name = name,
                                                 .parent_name = parent, .exe = "/bin/bash"});
    add_time(scene, thread, from, from + 0.05, MS(10));
    scene_burn(scene, thread, "main", from, from + 0.05, 1);
}

/* A deploy at second 20. The new run flushes for a tenth of each second, and works in another. */
static int set_up(void **state)
{
    struct scene *scene = *state = scene_new();

    store_writer_process(scene->writer, OLD,
                         &(struct store_process){11, 1, scene_ns(0), scene_ns(20), .name = "web"});
    store_writer_process(scene->writer, NEW,
                         &(struct store_process){12, 1, scene_ns(20), .name = "web"});
    store_writer_process(scene->writer, NEIGHBOUR,
                         &(struct store_process){13, 1, .name = "secret"});
    add_time(scene, old_web, 0, 20, MS(2000));
    add_time(scene, new_web, 20, 40, MS(4000));
    add_time(scene, neighbour, 0, 40, MS(20000));
    scene_burn(scene, old_web, "main;work", 0, 20, 200);
    for (int second = 20; second < 40; second++) {
        scene_burn(scene, new_web, "main;flush", second + 0.25, second + 0.35, 10);
        scene_burn(scene, new_web, "main;work", second + 0.6, second + 0.7, 10);
    }
    store_writer_sample(scene->writer, &(struct store_sample){new_web, scene_stack("main;wait"),
                                                              KIND_OFFCPU, scene_ns(21), MS(3000),
                                                              1, MS(3000), STATE_SLEEPING});
    store_writer_sample(scene->writer,
                        &(struct store_sample){old_web, scene_stack("main;wait"), KIND_OFFCPU,
                                               scene_ns(5), 0, 250, MS(500), STATE_SLEEPING,
                                               .wait_ns = MS(2)});
    for (int i = 0; i < POLLS; i++) {
        add_run(scene, "agent", "agent", 1 + i * 0.1);
        add_run(scene, "poll.sh", "agent", 1.05 + i * 0.1);
    }
    add_run(scene, "backup.sh", "cron", 9);
    scene_finish(scene, 40);
    return 0;
}

/* The file is replaced by the next snapshot. */
static struct scene take_snapshot(const struct scene *scene, const char *query)
{
    static char path[PATH_MAX];
    g_autoptr(Selection) selection = scene_selection(query);

    g_snprintf(path, sizeof(path), "%s/snapshot.db", scene->directory);
    g_autoptr(FILE) out = fopen(path, "we");

    assert_int_equal(selection_finish(selection, NULL), 0);
    assert_int_equal(
        view_write("snapshot", &(struct view_source){scene->path}, selection, out, NULL, NULL), 0);
    return (struct scene){.path = path};
}

static void a_snapshot_has_the_baseline_of_its_diff(void **state)
{
    static const char *const diffs[] = {
        "pid=12&from=@30&to=@40&base_pid=11&base_from=@0&base_to=@10",
        "pid=12&from=@36&to=@39&base_from=@31&base_to=@34",
        "pid=12&from=@15&to=@30&base_pid=11&base_from=@10&base_to=@25",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(diffs); i++) {
        struct scene snapshot = take_snapshot(*state, diffs[i]);
        g_autofree char *query = g_strconcat(diffs[i], "&format=folded", NULL);
        g_autofree char *expected = scene_text(*state, "diff", query);
        g_autofree char *actual = scene_text(&snapshot, "diff", query);

        assert_holds(expected, "main;work");
        assert_string_equal(actual, expected);
    }
}

static void a_snapshot_knows_its_page_and_its_range(void **state)
{
    static const char *const cases[][2] = {
        {"from=@-50&to=@30&open=/pid/12?view=wall", "/pid/12?view=wall"},
        {"from=@-50&to=@30&pid=12", "/pid/12"},
        {"from=@-50&to=@30&base_comm=a b&base_from=@1&base_to=@2",
         "/?view=diff&base_from=1700000041.000&base_to=1700000042.000&base_comm=a%20b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct scene snapshot = take_snapshot(*state, cases[i][0]);
        g_autoptr(Selection) selection = selection_new(0);
        g_autoptr(StoreReader) reader = NULL;
        struct store_info info;

        assert_int_equal(store_reader_open(snapshot.path, 0, &reader, NULL), 0);
        assert_int_equal(store_read_info(reader, &info, NULL), 0);
        assert_string_equal(info.snapshot.link, cases[i][1]);
        view_default_to_whole_store(&(struct view_source){snapshot.path}, selection, NULL);
        assert_int_equal(selection->from_ns, scene_ns(-50));
        assert_int_equal(selection->to_ns, scene_ns(30));
    }
}

static void a_snapshot_has_the_time_of_other_processes_and_not_their_names(void **state)
{
    struct scene snapshot = take_snapshot(*state, "pid=12&from=@25&to=@40");
    json_auto_t *tenancy = scene_json(&snapshot, "tenancy", "pid=12&from=@25&to=@40");
    g_autofree char *bytes = NULL;
    size_t size;

    assert_number(tenancy, "cpus.0.on_cpu_ns", 3e9);
    assert_number(tenancy, "cpus.0.unprofiled_ns", 7.5e9);
    assert_true(g_file_get_contents(snapshot.path, &bytes, &size, NULL));
    assert_null(memmem(bytes, size, "secret", 6));
}

static void a_stripe_is_the_same_part_of_each_second(void **state)
{
    static const char *const cases[][2] = {
        {"from=@22.2&to=@31.4&stripe=200ms", "web;main;flush 100\n"},
        {"from=@22.5&to=@32&stripe=600ms", "web;main;work 100\n"},
        {"from=@20.2&to=@31.4&stripe=200ms&kind=offcpu", "web;main;wait 600000\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *folded = scene_text(*state, "profile", cases[i][0]);
        assert_string_equal(folded, cases[i][1]);
    }
    json_auto_t *functions = scene_json(*state, "functions", cases[0][0]);

    assert_number(functions, "covered_ns", 2e9);
    scene_expect_refusal(*state, "scheduler", "stripe=200ms", "stripe");
}

static void a_sampled_wait_does_not_look_like_several_threads(void **state)
{
    json_auto_t *timeline =
        scene_json(*state, "timeline", "kind=offcpu&pid=11&from=@4&to=@6&points=20");

    for (size_t i = 0; i < 20; i++)
        assert_true(json_number_value(json_array_get(at(timeline, "total"), i)) <= MS(101));
    assert_number(timeline, "total.10", MS(100));
}

static void a_storm_is_of_one_script_and_one_parent(void **state)
{
    const char *query = "merge_short=1&exe=/bin/bash&from=@0&to=@40";
    json_auto_t *answer = scene_json(*state, "processes", query);
    json_auto_t *timeline = scene_json(*state, "timeline",
                                       "merge_short=1&by=process&comm=poll.sh&"
                                       "comm=backup.sh&from=@0&to=@40");
    bool forks_lead = json_is_true(at(answer, "processes.0.forks"));
    json_t *polls = at(answer, forks_lead ? "processes.1" : "processes.0");

    assert_size(answer, "processes", 3);
    assert_text(polls, "name", "poll.sh");
    assert_text(polls, "parent_name", "agent");
    assert_number(polls, "count", POLLS);
    assert_second(polls, "first_started", 1.05);
    assert_true(json_is_false(at(polls, "forks")));
    assert_true(json_is_true(at(answer, forks_lead ? "processes.0.forks" : "processes.1.forks")));
    assert_text(answer, "processes.2.parent_name", "cron");

    assert_size(timeline, "series", 2);
    assert_number(timeline, "series.0.total", MS(10) * POLLS);
    assert_true(json_is_null(at(timeline, "series.0.pid")));
    assert_true(json_is_integer(at(timeline, "series.1.pid")));
}

static int tear_down(void **state)
{
    g_autofree char *path =
        g_build_filename(((struct scene *)*state)->directory, "snapshot.db", NULL);

    g_unlink(path);
    return scene_tear_down(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_has_the_baseline_of_its_diff),
        cmocka_unit_test(a_snapshot_knows_its_page_and_its_range),
        cmocka_unit_test(a_snapshot_has_the_time_of_other_processes_and_not_their_names),
        cmocka_unit_test(a_stripe_is_the_same_part_of_each_second),
        cmocka_unit_test(a_sampled_wait_does_not_look_like_several_threads),
        cmocka_unit_test(a_storm_is_of_one_script_and_one_parent),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
