/* The `labels` view, labels in other views, and a level's timeline. */
#include "scene.h"
#include "view/view.h"

#include <stdlib.h>

static void add(struct scene *scene, enum sample_kind kind, double second, const char *route,
                uint64_t amount)
{
    const struct label labels[] = {{"route", route}, {"trace_id", "abc"}};
    g_autofree struct label_set *set = label_set_new(labels, route ? 2 : 0);

    store_writer_sample(scene->writer, &(struct store_sample){{1, 1, "main"},
                                                              scene_stack("main;f"),
                                                              kind,
                                                              scene_ns(second),
                                                              .count = 1,
                                                              .amount = amount,
                                                              .labels = set});
}

static int set_up(void **state)
{
    struct scene *scene = *state = scene_new();

    store_writer_process(scene->writer, 1, &(struct store_process){1, .name = "web"});
    add(scene, KIND_CPU, 1, "/a", 10000000);
    add(scene, KIND_INUSE, 2, NULL, 100);
    add(scene, KIND_CPU, 11, SCENE_MARKUP, 20000000);
    add(scene, KIND_CPU, 12, NULL, 40000000);
    add(scene, KIND_INUSE, 21, NULL, 200);
    add(scene, KIND_INUSE, 22, NULL, 300);
    scene_finish(scene, 30);
    return 0;
}

static int tear_down(void **state)
{
    scene_free(*state);
    return 0;
}

#define RANGE "from=1700000040&to=1700000070"

static void labels_are_listed_heaviest_first(void **state)
{
    json_auto_t *answer = scene_json(*state, "labels", RANGE);
    json_auto_t *traced = scene_json(*state, "labels", RANGE "&label=trace_id=abc");
    g_autofree char *text = scene_text(*state, "labels", RANGE "&format=text");

    assert_number(answer, "total", 7e7);
    assert_size(answer, "labels", 2);
    assert_text(answer, "labels.0.value", SCENE_MARKUP);
    assert_text(answer, "labels.1.key", "route");
    assert_number(answer, "labels.1.weight", 1e7);
    assert_text(traced, "labels.0.key", "trace_id");
    assert_number(traced, "labels.0.weight", 3e7);
    assert_holds(text, "/a");
    assert_null(strchr(text, '\033'));
}

static void labels_select_and_split_other_views(void **state)
{
    g_autofree char *folded =
        scene_text(*state, "profile", RANGE "&group=label:route&label=route=/a&label=route=");
    json_auto_t *timeline = scene_json(*state, "timeline", RANGE "&by=label:route");
    json_auto_t *diff = scene_json(*state, "diff", RANGE "&label=route=&base_label=route=/a");

    assert_string_equal(folded, "web;/a;main;f 1\nweb;[no route];main;f 4\n");
    assert_text(timeline, "series.0.name", "[no route]");
    assert_text(timeline, "series.2.name", "/a");
    assert_number(diff, "total", 4e7);
    assert_number(diff, "base.total", 1e7);
    scene_expect_refusal(*state, "scheduler", RANGE "&label=route=/a", "label: ");
}

static void a_levels_timeline_has_its_value_at_the_end_of_each_step(void **state)
{
    const struct scene *scene = *state;
    g_autoptr(Selection) selection = selection_new(0);
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    selection->from_ns = scene_ns(0);
    selection->to_ns = scene_ns(30);
    selection->points = 3;
    selection->kind = KIND_INUSE;
    assert_int_equal(
        view_write("timeline", &(struct view_source){scene->path}, selection, out, NULL, NULL), 0);
    fclose(out);
    assert_holds(text, "[100,100,300]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_are_listed_heaviest_first),
        cmocka_unit_test(labels_select_and_split_other_views),
        cmocka_unit_test(a_levels_timeline_has_its_value_at_the_end_of_each_step),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
