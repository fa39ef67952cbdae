/* Answers that are merged from parts say what one answer over the whole says. */
#include "scene.h"

#include "format/format.h"
#include "view/common/write.h"
#include "view/view.h"

#define WHOLE "from=@0&to=@40"

enum {
    SEED = 1607,
    ROUNDS = 4,
    PROCESSES = 6,
    BUCKETS = 4,
    CPUS = 3
};

static const char *const stacks[] = {
    "main;parse",
    "main;serve;parse",
    "main;serve;?",
    "main;write;sys_write_[k]",
    "main;checkout;pthread_mutex_lock",
};

static const struct {
    const char *view;
    const char *query;
} cases[] = {
    {"processes", "points=4"},
    {"processes", "merge_short=1&limit=3"},
    {"scheduler", "limit=5"},
    {"scheduler", "group=pool"},
    {"tenancy", "points=4&limit=5"},
    {"wakers", "limit=20"},
    {"wakers", "group=pool"},
    {"blocked", "limit=4"},
    {"objects", "limit=20"},
    {"stalls", "limit=4"},
    {"contenders", "limit=4"},
    {"timeline", "points=4&by=process"},
    {"timeline", "points=4&by=mode&weight=count"},
    {"heatmap", "weight=count"},
    {"functions", "kind=cpu"},
    {"findings", "kind=cpu"},
    {"why", "kind=cpu"},
    {"profile", "format=folded&kind=faults"},
};

/* Amounts are random, so no two rows tie and their order is certain. */
static uint64_t amount(GRand *random)
{
    return (uint64_t)g_rand_int_range(random, 1000, 2000000) * 1000;
}

static struct store_stack any_stack(GRand *random)
{
    return scene_stack(stacks[g_rand_int_range(random, 0, G_N_ELEMENTS(stacks))]);
}

static struct store_thread any_thread(GRand *random)
{
    static const char *const names[] = {"main", "worker-1", "worker-2"};
    uint32_t process = (uint32_t)g_rand_int_range(random, 1, PROCESSES + 1);
    uint32_t index = (uint32_t)g_rand_int_range(random, 0, G_N_ELEMENTS(names));
    return (struct store_thread){process, 100 * process + index, names[index]};
}

static void add_random_work(struct scene *scene, GRand *random, double from)
{
    struct store_thread thread = any_thread(random);
    int64_t time_ns = scene_ns(from + g_rand_double_range(random, 0.1, 9.9));
    struct store_cpu_time cpu = {(uint32_t)g_rand_int_range(random, 0, CPUS), amount(random)};
    struct store_counters counters = {cpu.on_cpu_ns,
                                      amount(random),
                                      amount(random),
                                      .quota_ns = amount(random) / 2,
                                      .stolen_ns = amount(random) / 4,
                                      .switches_preempted = 3,
                                      .migrations = 1,
                                      .latency_max_ns = amount(random)};
    counters.latency[g_rand_int_range(random, 0, 10)] = 3;
    store_writer_activity(
        scene->writer,
        &(struct store_activity){thread, scene_ns(from), scene_ns(from + 10), counters, &cpu, 1});
    store_writer_sample(scene->writer,
                        &(struct store_sample){thread, any_stack(random), KIND_CPU, time_ns,
                                               .count = 3, .amount = amount(random)});
    store_writer_sample(scene->writer,
                        &(struct store_sample){thread, any_stack(random), KIND_FAULTS, time_ns,
                                               .count = 1, .amount = amount(random)});
    const struct wait_object peer = {OBJECT_SOCKET,
                                     g_rand_boolean(random) ? "[::1]:80" : "[::1]:81", ""};
    store_writer_sample(scene->writer,
                        &(struct store_sample){thread, scene_stack("main;ask"), KIND_OFFCPU,
                                               time_ns, .count = 1, .amount = amount(random),
                                               .state = STATE_SLEEPING, .reason = REASON_NETWORK,
                                               .object = &peer, .purpose = PURPOSE_IDLE});
    store_writer_delay(scene->writer, &(struct store_delay){
                                          thread, STORE_CONTENTION_TASK, any_thread(random).process,
                                          scene_ns(from), scene_ns(from + 10), 2, amount(random)});
    store_writer_wakeup(scene->writer,
                        &(struct store_wakeup){thread, any_stack(random), REASON_LOCK,
                                               STORE_WAKER_TASK, any_thread(random),
                                               any_stack(random), time_ns, 2, amount(random)});
}

/* Collection pauses in seconds 20-30, which also ends the waits that began before. */
static struct scene *random_scene(GRand *random)
{
    struct scene *scene = scene_new();
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        if (bucket == 2) {
            assert_int_equal(store_writer_stop(scene->writer, scene_ns(20), STORE_EVENT_PAUSED), 0);
            store_writer_start(scene->writer, scene_ns(30), 100);
            continue;
        }
        for (uint32_t id = 1; id <= PROCESSES; id++)
            store_writer_process(scene->writer, id,
                                 &(struct store_process){100 * id, 1, scene_ns(-1.0 * id),
                                                         id % 2 ? scene_ns(9.0 - id) : 0,
                                                         .name = "app",
                                                         .cgroup = id % 3 ? "/web" : "/batch"});
        for (int i = 0; i < 40; i++)
            add_random_work(scene, random, 10 * bucket);
        for (uint32_t id = 1; id <= PROCESSES; id++) {
            struct store_thread waiter = {id, 100 * id + 10 + bucket, "waiter"};
            int64_t since_ns = scene_ns(10 * bucket + g_rand_double(random));
            store_writer_wait_begin(
                scene->writer, &(struct store_wait){waiter, STORE_WAIT_STACK, any_stack(random),
                                                    since_ns, STATE_SLEEPING, REASON_LOCK});
        }
    }
    scene_finish(scene, 40);
    return scene;
}

struct part {
    struct store_reader *reader;
    const char *query;
};

static struct store_reader *open_reader(const struct scene *scene)
{
    struct store_reader *reader = NULL;
    assert_int_equal(store_reader_open(scene->path, 0, &reader, NULL), 0);
    return reader;
}

/* Each part is freed once it is merged. Returns NULL if a merge is refused. */
static char *merged_text(const char *name, const char *query, const char *whole,
                         const struct part *parts, size_t count)
{
    const struct view *view = view_find(name);
    enum answer_form form = view->add_json ? FORM_JSON : FORM_STACKS;
    g_autofree char *whole_query = g_strjoin("&", whole, query, NULL);
    g_autoptr(Selection) selection = scene_selection(whole_query);
    assert_int_equal(selection_finish(selection, NULL), 0);
    g_autoptr(Answer) sum = answer_new(view, selection, form);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *part_query = g_strjoin("&", parts[i].query, query, NULL);
        g_autoptr(Selection) narrower = scene_selection(part_query);
        assert_int_equal(selection_finish(narrower, NULL), 0);
        g_autoptr(Answer) part = answer_new(view, narrower, form);
        assert_int_equal(answer_fill(part, &(struct answer_source){parts[i].reader}, NULL), 0);
        if (answer_merge(sum, part, NULL) < 0)
            return NULL;
    }
    assert_int_equal(answer_finish(sum, NULL), 0);

    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (form == FORM_JSON)
        answer_write_json(sum, out);
    else
        assert_int_equal(view->write_stacks(sum, format_find(selection->format, NULL), out, NULL),
                         0);
    fclose(out);
    return text;
}

static void expect_the_whole(const struct scene *scene, const char *view, const char *query,
                             const char *whole, const struct part *parts, size_t count)
{
    g_autofree char *whole_query = g_strjoin("&", whole, query, NULL);
    g_autofree char *expected = scene_text(scene, view, whole_query);
    g_autofree char *merged = merged_text(view, query, whole, parts, count);
    assert_non_null(merged);
    assert_null(strstr(expected, "[],\"omitted\""));
    assert_string_equal(merged, expected);
}

static void adjacent_ranges_in_any_order_give_the_whole(void **state)
{
    static const char *const ranges[BUCKETS] = {"from=@0&to=@10", "from=@10&to=@20",
                                                "from=@20&to=@30", "from=@30&to=@40"};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < ROUNDS; round++) {
        struct scene *scene = random_scene(random);
        struct store_reader *reader = open_reader(scene);
        struct part parts[BUCKETS];
        for (int i = 0; i < BUCKETS; i++)
            parts[i] = (struct part){reader, ranges[(round + 3 * i) % BUCKETS]};
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
            expect_the_whole(scene, cases[i].view, cases[i].query, WHOLE, parts, BUCKETS);
        store_reader_close(reader);
        scene_free(scene);
    }
}

static void two_selections_give_the_whole(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED + 1);
    for (int round = 0; round < ROUNDS; round++) {
        struct scene *scene = random_scene(random);
        struct store_reader *reader = open_reader(scene);
        const struct part parts[] = {{reader, WHOLE "&pid=100,400"},
                                     {reader, WHOLE "&pid=200,300,500"}};
        const char *whole = WHOLE "&pid=100,200,300,400,500";
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
            if (g_str_equal(cases[i].view, "tenancy"))
                assert_null(merged_text("tenancy", cases[i].query, whole, parts, 2));
            else
                expect_the_whole(scene, cases[i].view, cases[i].query, whole, parts, 2);
        }
        store_reader_close(reader);
        scene_free(scene);
    }
}

static void a_diff_merges_both_its_sides(void **state)
{
    g_autoptr(StoreReader) reader = open_reader(*state);
    const char *sides = "from=@30&to=@40&base_from=@0&base_to=@20";
    const struct part parts[] = {{reader, "pid=100"}, {reader, "pid=200"}};
    expect_the_whole(*state, "diff", sides, "pid=100,200", parts, 2);
}

/* Two readers of the incident stand for two hosts on which every ID is the same. */
static json_t *on_two_hosts(const struct scene *scene, const char *view, const char *query)
{
    g_autoptr(StoreReader) first = open_reader(scene);
    g_autoptr(StoreReader) second = open_reader(scene);
    const struct part parts[] = {{first, WHOLE}, {second, WHOLE}};
    g_autofree char *text = merged_text(view, query, WHOLE, parts, 2);
    return json_loads(text, 0, NULL);
}

static void hosts_add_up_but_their_processes_stay_apart(void **state)
{
    json_auto_t *processes = on_two_hosts(*state, "processes", "pid=200");
    assert_size(processes, "processes", 2);
    assert_number(processes, "processes.1.on_cpu_ns", 24e9);
    assert_size(processes, "quality.gaps", 2);

    json_auto_t *functions = on_two_hosts(*state, "functions", "pid=100");
    assert_number(functions, "total", 30e9);
    assert_number(functions, "covered_ns", 60e9);
    assert_number(functions, "quality.samples", 3000);
    assert_number(functions, "quality.unnamed_modules.0.share", 0.2);

    json_auto_t *blocked = on_two_hosts(*state, "blocked", "pid=100");
    assert_size(blocked, "threads", 2);

    json_auto_t *tenancy = on_two_hosts(*state, "tenancy", "pid=100");
    assert_number(tenancy, "cpus.0.on_cpu_ns", 12e9);
    assert_number(tenancy, "cpus.0.others_ns", 42e9);
}

/* With one series each, the first part draws hog and the second draws web. */
static void a_series_that_a_part_left_out_is_said_to_be_partial(void **state)
{
    g_autoptr(StoreReader) reader = open_reader(*state);
    const struct part parts[] = {{reader, "from=@0&to=@34"}, {reader, "from=@34&to=@35"}};
    g_autofree char *text = merged_text("timeline", "by=comm&limit=1", "from=@0&to=@35", parts, 2);
    json_auto_t *answer = json_loads(text, 0, NULL);
    assert_text(answer, "series.0.name", "hog");
    assert_number(answer, "series.0.total", 19.2e9);
    assert_number(answer, "series.1.total", 13.8e9);
    assert_holds(text, "Part of a series is counted under `other`");
}

static void shares_merge_by_their_weights(void **state)
{
    struct quality sum;
    struct quality term;
    quality_init(&sum);
    quality_init(&term);
    sum.covered_ns = 100;
    sum.stacks = (struct stack_shares){true, 1000, .incomplete = 0.4};
    term.covered_ns = 900;
    term.lost_share = 0.5;
    term.stacks = (struct stack_shares){true, 3000, .truncated = 0.2};
    quality_merge(&sum, &term);
    assert_float_equal(sum.lost_share, 0.45, 1e-6);
    assert_float_equal(sum.stacks.incomplete, 0.1, 1e-6);
    assert_float_equal(sum.stacks.truncated, 0.15, 1e-6);
    quality_clear(&sum);
    quality_clear(&term);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adjacent_ranges_in_any_order_give_the_whole),
        cmocka_unit_test(two_selections_give_the_whole),
        cmocka_unit_test(a_diff_merges_both_its_sides),
        cmocka_unit_test(hosts_add_up_but_their_processes_stay_apart),
        cmocka_unit_test(a_series_that_a_part_left_out_is_said_to_be_partial),
        cmocka_unit_test(shares_merge_by_their_weights),
    };
    return cmocka_run_group_tests(tests, scene_set_up, scene_tear_down);
}
