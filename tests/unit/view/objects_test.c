/* Objects, holders, chains and deadlocks, from stores whose every wait is known. */
#include "scene.h"

#include "store/write/object_interner.h"

static const struct wait_object database = {OBJECT_SOCKET, "10.0.0.7:5432", ""};
static const struct wait_object clients = {OBJECT_SOCKET, "*:80", OBJECT_ACCEPTED};
static const struct wait_object journal = {OBJECT_FILE, "/data/" SCENE_MARKUP, "vdb"};
static const struct wait_object ledger = {OBJECT_LOCK, "ledger", ""};
static const struct store_thread app = {1, 10, "app"};
static const struct store_thread backend = {2, 20, "backend"};

static struct scene *two_processes(void)
{
    struct scene *scene = scene_new();
    store_writer_process(scene->writer, 1, &(struct store_process){10, .name = "app"});
    store_writer_process(scene->writer, 2, &(struct store_process){20, .name = "db"});
    return scene;
}

static struct store_sample wait_on(struct store_thread thread, const char *stack,
                                   const struct wait_object *object, double at, int ms)
{
    return (struct store_sample){thread,
                                 scene_stack(stack),
                                 KIND_OFFCPU,
                                 scene_ns(at),
                                 .count = 1,
                                 .amount = ms * NS_PER_MS,
                                 .state = STATE_SLEEPING,
                                 .reason = object == &journal ? REASON_DISK : REASON_NETWORK,
                                 .object = object,
                                 .purpose = object == &clients ? PURPOSE_IDLE : PURPOSE_STALLED};
}

static void add_request(struct scene *scene, double at)
{
    const struct store_sample waits[] = {
        wait_on(app, "main;accept", &clients, at, 700),
        wait_on(app, "main;query", &database, at, 300),
        wait_on(backend, "main;commit", &journal, at, 200),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++)
        store_writer_sample(scene->writer, &waits[i]);
    store_writer_wakeup(
        scene->writer, &(struct store_wakeup){app, waits[1].stack, REASON_NETWORK, STORE_WAKER_TASK,
                                              backend, scene_stack("main;reply"), scene_ns(at), 1,
                                              waits[1].amount, &database, PURPOSE_STALLED});
}

static void the_answer_is_the_same_from_buckets_and_from_minutes(void **state)
{
    static const char *const ranges[] = {"from=@1&to=@41", "from=@60&to=@120"};
    struct scene *scene = two_processes();
    for (int second = 0; second < 120; second++)
        add_request(scene, second + 0.5);
    scene_finish(scene, 300);

    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        g_autofree char *of_app = g_strconcat("pid=10&", ranges[i], NULL);
        g_autofree char *by_device = g_strconcat("object=^vdb$&", ranges[i], NULL);
        json_auto_t *objects = scene_json(scene, "objects", of_app);
        json_auto_t *files = scene_json(scene, "objects", by_device);
        json_auto_t *findings = scene_json(scene, "findings", ranges[i]);
        double seconds = i ? 60 : 40;
        assert_text(objects, "objects.0.name", database.name);
        assert_number(objects, "objects.0.wait_ns", 0.3e9 * seconds);
        assert_text(objects, "objects.0.function", "query");
        assert_text(objects, "objects.0.chain.0.object", journal.name);
        assert_number(objects, "objects.1.idle_ns", 0.7e9 * seconds);
        assert_size(files, "objects", 1);
        assert_text(findings, "findings.0.type", "disk");
        assert_size(findings, "findings", 1);
        assert_holds(json_string_value(at(findings, "findings.0.effects.0")), database.name);
    }
    g_autofree char *text = scene_text(scene, "objects", "format=text");
    g_autofree char *busy = scene_text(scene, "profile", "pid=10&group=object&from=@1&to=@2");
    scene_free(scene);
    assert_null(strchr(text, '\033'));
    assert_holds(busy, "app;10.0.0.7:5432;main;query 300000\n");
}

static void objects_past_the_limit_keep_their_time_and_are_counted(void **state)
{
    struct scene *scene = two_processes();
    for (int i = 0; i < STORE_OBJECTS_PER_PROCESS + 50; i++) {
        g_autofree char *path = g_strdup_printf("/data/%d", i);
        struct store_sample wait =
            wait_on(app, "main", &(struct wait_object){OBJECT_FILE, path, "vdb"}, 1, 1);
        store_writer_sample(scene->writer, &wait);
    }
    add_request(scene, 2);
    scene_finish(scene, 120);

    json_auto_t *files = scene_json(scene, "objects", "object=vdb");
    scene_free(scene);
    assert_text(files, "objects.0.name", journal.name);
    assert_text(files, "objects.1.name", OBJECT_OTHER);
    assert_number(files, "objects.1.wait_ns", 50e6);
    assert_text(files, "quality.losses.0.name", LOSS_OBJECTS_CAPPED);
    assert_number(files, "quality.losses.0.count", 52);
    assert_number(files, "quality.lost", 0);
}

static void block(struct scene *scene, uint32_t tid, uint32_t holder, double at, bool is_older)
{
    store_writer_wait_begin(scene->writer, &(struct store_wait){{1, tid, "teller"},
                                                                STORE_WAIT_STACK,
                                                                scene_stack("main;transfer"),
                                                                scene_ns(at),
                                                                STATE_SLEEPING,
                                                                REASON_LOCK,
                                                                .object = &ledger,
                                                                .purpose = PURPOSE_STALLED,
                                                                .is_older = is_older,
                                                                .lock = 100 + holder,
                                                                .holder = {0, holder, "teller"}});
}

static void a_deadlock_is_one_finding_and_continues_after_a_restart(void **state)
{
    struct scene *scene = two_processes();
    for (int run = 0; run < 2; run++) {
        block(scene, 11, 12, run ? 70 : 5, run);
        block(scene, 12, 13, run ? 70 : 6, run);
        block(scene, 13, 11, run ? 70 : 10, run);
        block(scene, 14, 11, run ? 70 : 2, true);
        if (run == 0) {
            assert_int_equal(store_writer_stop(scene->writer, scene_ns(60), STORE_EVENT_STOPPED),
                             0);
            store_writer_start(scene->writer, scene_ns(70), 100);
        }
    }
    scene_finish(scene, 120);

    json_auto_t *findings = scene_json(scene, "findings", "from=@100&to=@110");
    json_auto_t *blocked = scene_json(scene, "blocked", "from=@100&to=@110&hide_idle=1");
    scene_free(scene);
    assert_size(findings, "findings", 1);
    assert_holds(json_string_value(at(findings, "findings.0.text")),
                 "3 threads of app have been deadlocked for 100 s.");
    assert_second(blocked, "threads.0.since", 2);
    assert_true(json_is_true(at(blocked, "threads.0.at_least")));
    assert_second(blocked, "threads.1.since", 5);
    assert_true(json_is_false(at(blocked, "threads.1.at_least")));
}

static void a_queue_behind_one_holder_is_no_deadlock(void **state)
{
    struct scene *scene = two_processes();
    block(scene, 11, 12, 5, false);
    block(scene, 12, 13, 6, false);
    scene_finish(scene, 120);

    json_auto_t *findings = scene_json(scene, "findings", "");
    scene_free(scene);
    assert_size(findings, "findings", 1);
    assert_text(findings, "findings.0.type", "blocked");
    assert_holds(json_string_value(at(findings, "findings.0.text")), "teller (TID 12) holds it");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_answer_is_the_same_from_buckets_and_from_minutes),
        cmocka_unit_test(objects_past_the_limit_keep_their_time_and_are_counted),
        cmocka_unit_test(a_deadlock_is_one_finding_and_continues_after_a_restart),
        cmocka_unit_test(a_queue_behind_one_holder_is_no_deadlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
