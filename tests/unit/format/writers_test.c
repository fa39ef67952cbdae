/* The rules that viewers depend on, checked with Jansson and protobuf-c rather than our parsers. */
#include "pprof.pb-c.h"
#include "profile/merge.h"
#include "support.h"

#include <jansson.h>
#include <string.h>
#include <zlib.h>

#define PERIOD_NS 1000000

static void add_sample(struct profile *profile, uint32_t caller_line, const char *leaf,
                       uint32_t leaf_line, int64_t time_ms)
{
    struct frame frames[] = {
        {.name = "app", .kind = FRAME_PROCESS},
        {.name = "main",
         .file = "/a.py",
         .first_line = 1,
         .line = caller_line,
         .kind = FRAME_PYTHON},
        {.name = leaf, .file = "/a.py", .first_line = 20, .line = leaf_line, .kind = FRAME_PYTHON},
    };
    uint32_t stack = STACK_ROOT;

    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        frame_finish(&frames[i]);
        stack = profile_push(profile, stack, profile_intern(profile, &frames[i]));
    }
    profile_add_at(profile, stack, profile_weigh(profile, 1, PERIOD_NS), time_ms * 1000000);
}

/* `main` calls `f` from two lines, and `g` in between. The samples arrive out of order. */
static struct profile *sampled_profile(void)
{
    struct profile *profile = profile_new();

    profile_set_kind(profile, KIND_CPU, false, PERIOD_NS);
    profile->info.keeps_times = true;
    profile->info.from_ns = 5000000;
    profile->info.to_ns = 9000000;
    add_sample(profile, 3, "f", 22, 8);
    add_sample(profile, 2, "f", 21, 5);
    add_sample(profile, 4, "g", 21, 7);
    add_sample(profile, 3, "f", 21, 6);
    return profile;
}

static json_t *as_json(const struct profile *profile, const char *query)
{
    g_autoptr(GString) text = written(profile, query);
    json_t *document = json_loads(text->str, JSON_REJECT_DUPLICATES, NULL);

    assert_non_null(document);
    return document;
}

static void assert_json(const json_t *value, const char *expected)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    assert_string_equal(g_strdelimit(text, "\"", '\''), expected);
}

static void a_cpuprofile_has_a_node_for_each_path_and_its_samples_in_time_order(void **state)
{
    g_autoptr(Profile) profile = sampled_profile();
    json_auto_t *document = as_json(profile, "format=cpuprofile");
    const json_t *nodes = json_object_get(document, "nodes");

    assert_int_equal(json_array_size(nodes), 5);
    assert_json(
        json_object_get(json_array_get(nodes, 0), "callFrame"),
        "{'functionName':'(root)','scriptId':'0','url':'','lineNumber':-1,'columnNumber':-1}");
    assert_json(
        json_array_get(nodes, 3),
        "{'id':4,'callFrame':{'functionName':'f','scriptId':'1','url':'/a.py','lineNumber':19,"
        "'columnNumber':0},'positionTicks':[{'line':21,'ticks':2},{'line':22,'ticks':1}],"
        "'hitCount':3,'children':[]}");
    assert_json(json_object_get(document, "samples"), "[4,4,5,4,4]");
    assert_json(json_object_get(document, "timeDeltas"), "[0,1000,1000,1000,1000]");
    assert_json(json_object_get(document, "startTime"), "5000");
    assert_json(json_object_get(document, "endTime"), "9000");
}

static void json_is_burns_tree_with_top(void **state)
{
    assert_converts(
        "a;b 2\na 1\n", "format=json",
        "{\"name\":\"root\",\"value\":3,\"top\":0,\"children\":[{\"name\":\"a\",\"value\":3,"
        "\"top\":1,\"children\":[{\"name\":\"b\",\"value\":2,\"top\":2,\"children\":[]}]}]}\n");
}

static const char *string_at(const Pprof__Profile *message, int64_t index, char *buffer)
{
    sprintf(buffer, "%.*s", (int)message->string_table[index].len,
            message->string_table[index].data);
    return buffer;
}

static void pprof_meets_parcas_rules_and_names_its_cpu_types(void **state)
{
    g_autoptr(Profile) profile = sampled_profile();
    g_autoptr(GString) gzipped = written(profile, "format=pprof");
    uint8_t packed[4096];
    char text[64];
    z_stream stream = {(Bytef *)gzipped->str, gzipped->len, .next_out = packed,
                       .avail_out = sizeof(packed)};

    inflateInit2(&stream, MAX_WBITS + 16);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    Pprof__Profile *message = pprof__profile__unpack(NULL, stream.total_out, packed);
    inflateEnd(&stream);
    assert_int_equal(message->string_table[0].len, 0);
    for (size_t i = 0; i < message->n_location; i++)
        assert_int_equal(message->location[i]->id, i + 1);
    for (size_t i = 0; i < message->n_function; i++)
        assert_int_equal(message->function[i]->id, i + 1);
    for (size_t i = 0; i < message->n_mapping; i++)
        assert_true(message->mapping[i]->id == i + 1 && message->mapping[i]->has_functions);
    assert_int_equal(message->n_function, 4);
    assert_string_equal(string_at(message, message->sample_type[0]->type, text), "samples");
    assert_string_equal(string_at(message, message->sample_type[1]->type, text), "cpu");
    assert_string_equal(string_at(message, message->period_type->unit, text), "nanoseconds");
    assert_true(message->period == PERIOD_NS && message->duration_nanos == 4000000);
    assert_true(message->sample[0]->value[0] == 1 && message->sample[0]->value[1] == PERIOD_NS);
    pprof__profile__free_unpacked(message, NULL);
}

static void pruning_keeps_totals_and_zooming_brings_detail_back(void **state)
{
    g_autoptr(Profile) profile = profile_of("big;x 50\nbig;y 40\nsmall;p 2\nsmall;q 1\n");
    json_auto_t *coarse = as_json(profile, "format=flat&max_nodes=4");
    const json_t *nodes = json_object_get(coarse, "nodes");
    g_autofree char *query =
        g_strdup_printf("format=flat&max_nodes=4&zoom=%lld",
                        json_integer_value(json_array_get(json_object_get(nodes, "id"), 3)));
    json_auto_t *zoomed = as_json(profile, query);

    assert_json(json_object_get(nodes, "total"), "[90,50,40,3]");
    assert_json(json_object_get(nodes, "parent"), "[-1,0,0,-1]");
    assert_json(json_object_get(coarse, "pruned"), "2");
    assert_json(json_object_get(json_object_get(zoomed, "nodes"), "total"), "[90,3,2,1]");
}

static void an_animation_has_a_weight_for_each_slice_or_file(void **state)
{
    g_autoptr(Profile) sampled = sampled_profile();
    g_autoptr(GString) sliced = written(sampled, "format=animated&slices=2");
    g_autoptr(Profile) first = profile_of("a 3\n"), second = profile_of("a 1\nb 7\n");
    g_autoptr(Profile) files = profile_new();

    assert_contains(sliced->str, "data-start=\"0 0\" data-weight=\"2 1\"><title>f (");
    assert_contains(sliced->str, "data-start=\"2 1\" data-weight=\"0 1\"><title>g (");
    profile_merge(files, first, MERGE_NEXT_PART, NULL);
    profile_merge(files, second, MERGE_NEXT_PART, NULL);
    g_autoptr(GString) stepped = written(files, "format=animated");
    assert_contains(stepped->str, "data-start=\"3 1\" data-weight=\"0 7\"><title>b (");
}

static void an_animation_writes_the_slices_that_a_box_misses_as_one_run(void **state)
{
    g_autoptr(Profile) usual = profile_of("a;b 2\na 1\n"), odd = profile_of("a;b 4\na;c 5\nd 1\n");
    g_autoptr(Profile) files = profile_new();

    for (int part = 0; part < 60; part++)
        profile_merge(files, part == 20 ? odd : usual, MERGE_NEXT_PART, NULL);
    g_autoptr(GString) svg = written(files, "format=animated");
    assert_contains(svg->str, "data-start=\"0*60\" data-weight=\"3*20 9 3*39\"><title>a (");
    assert_contains(svg->str, "data-start=\"2*20 4 2*39\" data-weight=\"0*20 5 0*39\"><title>c (");
    assert_contains(svg->str, "data-start=\"3*20 9 3*39\" data-weight=\"0*20 1 0*39\"><title>d (");
}

static void markup_and_control_characters_in_names_stay_text(void **state)
{
    g_autoptr(Profile) profile = profile_of("</script><img src=x>\033[2J]]> 1\n");
    static const char *const queries[] = {"format=svg&title=<img src=x>",
                                          "format=html&title=<img src=x>", "format=text"};

    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        g_autoptr(GString) output = written(profile, queries[i]);
        assert_null(strchr(output->str, '\033'));
        assert_true(!strstr(output->str, "<img src=x") == (i < 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cpuprofile_has_a_node_for_each_path_and_its_samples_in_time_order),
        cmocka_unit_test(json_is_burns_tree_with_top),
        cmocka_unit_test(pprof_meets_parcas_rules_and_names_its_cpu_types),
        cmocka_unit_test(pruning_keeps_totals_and_zooming_brings_detail_back),
        cmocka_unit_test(an_animation_has_a_weight_for_each_slice_or_file),
        cmocka_unit_test(an_animation_writes_the_slices_that_a_box_misses_as_one_run),
        cmocka_unit_test(markup_and_control_characters_in_names_stay_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
