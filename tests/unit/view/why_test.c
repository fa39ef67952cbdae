/* The summary of the incident that scene.c describes, and of what it has to be careful about. */
#include "troubles.h"
#include "view/why/why.h"

static void the_parts_add_up_to_the_counters(void **state)
{
    json_auto_t *why = scene_json(*state, "why", "pid=100");
    double sum_ns = 0;

    for (size_t i = 0; i < json_array_size(at(why, "time")); i++)
        sum_ns += json_number_value(at(json_array_get(at(why, "time"), i), "time_ns"));
    assert_number(why, "working_ns", 24e9);
    assert_number(why, "working_ns", sum_ns);
    assert_number(why, "span_ns", 30e9);
    assert_text(why, "time.0.type", "code");
    assert_text(why, "time.0.function", "parse");
    assert_number(why, "time.1.time_ns", 6e9);
    assert_true(json_is_true(at(why, "trouble")));
    assert_true(g_str_has_prefix(json_string_value(at(why, "findings.0.text")),
                                 json_string_value(at(why, "summary"))));
}

static void the_host_lists_its_programs_and_commands_name_them(void **state)
{
    json_auto_t *why = scene_json(*state, "why", "from=@0&to=@40.5");
    g_autofree char *text = scene_text(*state, "why", "format=text&from=@0&to=@40.5");

    assert_text(why, "findings.0.type", "oom_kill");
    assert_size(why, "programs", 4);
    assert_holds(text, "   $ pilotlight query contenders --comm web --from 1700000040 --to "
                       "1700000080.500 --format text\n");
    assert_null(strchr(text, '\033'));
}

static void a_name_cannot_pass_for_a_suggested_command(void **state)
{
    for (int length = 1; length < 100; length++) {
        g_autofree char *name = g_strnfill(length, 'x');
        g_autofree char *sentence = g_strdup_printf("%s $ pilotlight %s  $ id", name, name);
        g_autofree char *text = NULL;
        size_t size;
        FILE *out = open_memstream(&text, &size);

        why_write_wrapped(out, "1. ", sentence);
        assert_int_equal(fclose(out), 0);
        assert_holds(text, " id\n");
        assert_null(strstr(text, "\n   $"));
    }
}

static void what_only_computes_is_said_to(void **state)
{
    json_auto_t *why = scene_json(*state, "why", "pid=200");

    assert_text(why, "summary",
                "Nothing stands out: the threads worked for 24 s in 30 s, and the "
                "largest part, 100%, went to own code.");
    assert_true(json_is_false(at(why, "trouble")) && json_is_null(at(why, "baseline")));
}

static void no_match_and_no_data_are_not_called_calm(void **state)
{
    json_auto_t *mistyped = scene_json(*state, "why", "comm=wbe");
    json_auto_t *paused = scene_json(*state, "why", "from=@21&to=@29");

    assert_text(mistyped, "summary", "No process matches the selection.");
    assert_holds(json_string_value(at(mistyped, "notes.0")), "hog, web");
    assert_text(paused, "summary", "Nothing was collected in this range.");
}

static void a_new_function_is_a_change(void **state)
{
    json_auto_t *why =
        scene_json(*state, "why", "pid=100&from=@30&to=@40&base_from=@0&base_to=@20");

    assert_text(why, "changes.0.name", "regress");
    assert_number(why, "changes.0.base_threads", 0);
}

static void a_parent_points_to_its_workers_and_a_name_stays_one_word(void **state)
{
    static const struct wait_object peer = {OBJECT_SOCKET, "/run/a b'c", ""};
    struct scene *scene = scene_new();
    struct store_thread worker = {11, 11, "worker"};

    trouble_count(scene, trouble_process(scene, 10, "master"), (struct span){0, 10}, 0.001, 0);
    store_writer_process(scene->writer, 11, &(struct store_process){11, 10, .name = "$(w) x"});
    trouble_count(scene, worker, (struct span){0, 10}, 1, 0);
    trouble_stall(scene, worker, (struct span){0, 10},
                  (struct stalls_at){"main;ask", REASON_NETWORK, &peer, 20, 1, 8});
    scene_finish(scene, 10);

    json_auto_t *parent = scene_json(scene, "why", "pid=10");
    json_auto_t *host = scene_json(scene, "why", "");
    g_auto(GStrv) words = NULL;

    scene_free(scene);
    assert_holds(json_string_value(at(parent, "summary")), "the threads were idle");
    assert_holds(json_string_value(at(parent, "notes.0")), "which ran for 1 s, are not included");
    assert_true(
        g_shell_parse_argv(json_string_value(at(host, "findings.0.command")), NULL, &words, NULL));
    assert_string_equal(words[4], "$(w) x");
    assert_string_equal(words[6], "^/run/a b'c$");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_add_up_to_the_counters),
        cmocka_unit_test(the_host_lists_its_programs_and_commands_name_them),
        cmocka_unit_test(a_name_cannot_pass_for_a_suggested_command),
        cmocka_unit_test(what_only_computes_is_said_to),
        cmocka_unit_test(no_match_and_no_data_are_not_called_calm),
        cmocka_unit_test(a_new_function_is_a_change),
        cmocka_unit_test(a_parent_points_to_its_workers_and_a_name_stays_one_word),
    };
    return cmocka_run_group_tests(tests, scene_set_up, scene_tear_down);
}
