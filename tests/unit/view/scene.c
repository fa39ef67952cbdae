/* The incident: collection runs in seconds 0-20 and 30-40, and is paused between.
 *
 * `web` has two workers, throttled and preempted by `hog`, which wait on a lock that `holder`
 * releases; a fourth thread has markup for a name and is stuck on a mutex. After the pause `web`
 * gains a hot function. Three `cc` live a second each, and `leak` is killed for memory. */
#include "scene.h"

#include <glib/gstdio.h>
#include <stdlib.h>

#include "view/view.h"

#define MS(count) ((count)*NS_PER_MS)

enum {
    WEB = 1,
    HOG,
    LEAK,
    CC
};

static const struct store_thread worker_1 = {WEB, 101, "worker-1"};
static const struct store_thread worker_2 = {WEB, 102, "worker-2"};
static const struct store_thread holder = {WEB, 103, "holder"};
static const struct store_thread stuck = {WEB, 104, SCENE_MARKUP};
static const struct store_thread hog = {HOG, 200, "hog"};

struct scene *scene_new(void)
{
    struct scene *scene = g_new0(struct scene, 1);
    scene->directory = g_dir_make_tmp("pilotlight-scene-XXXXXX", NULL);
    scene->path = g_build_filename(scene->directory, "profiles.db", NULL);
    struct store_options options = {.path = scene->path, .bucket_ns = 10 * NS_PER_SECOND};
    assert_int_equal(store_writer_open(&options, &scene->writer, NULL), 0);
    store_writer_start(scene->writer, scene_ns(0), 100);
    return scene;
}

void scene_finish(struct scene *scene, double seconds)
{
    assert_int_equal(store_writer_stop(scene->writer, scene_ns(seconds), STORE_EVENT_STOPPED), 0);
    g_clear_pointer(&scene->writer, store_writer_close);
}

void scene_free(struct scene *scene)
{
    g_autoptr(GDir) directory = g_dir_open(scene->directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(scene->directory, name, NULL);
        g_unlink(path);
    }
    g_rmdir(scene->directory);
    g_free(scene->directory);
    g_free(scene->path);
    g_free(scene);
}

struct store_stack scene_stack(const char *folded)
{
    static GPtrArray *kept;
    g_auto(GStrv) names = g_strsplit(folded, ";", -1);
    GPtrArray *frames = g_ptr_array_new();
    for (char **name = names; *name; name++) {
        struct frame frame = {.name = *name, .module = "/opt/web"};
        if (g_str_has_suffix(*name, "_[k]")) {
            (*name)[strlen(*name) - strlen("_[k]")] = '\0';
            frame.kind = FRAME_KERNEL;
        }
        frame.flags = **name == '?' ? FRAME_UNNAMED : 0;
        frame_finish(&frame);
        g_ptr_array_add(frames, frame_copy(&frame));
    }
    kept = kept ? kept : g_ptr_array_new();
    g_ptr_array_add(kept, frames);
    return (struct store_stack){(const struct frame *const *)frames->pdata, frames->len};
}

void scene_burn(struct scene *scene, struct store_thread thread, const char *folded, double from,
                double to, unsigned samples)
{
    struct store_sample sample = {thread, scene_stack(folded), KIND_CPU, .count = 1,
                                  .amount = MS(10)};
    for (unsigned i = 0; i < samples; i++) {
        sample.time_ns = scene_ns(from + (to - from) * (i + 0.5) / samples);
        store_writer_sample(scene->writer, &sample);
    }
}

static void add_activity(struct scene *scene, struct store_thread thread, double from, double to,
                         struct store_counters counters, const struct store_cpu_time cpus[2])
{
    struct store_activity activity = {thread,   scene_ns(from), scene_ns(to),
                                      counters, cpus,           cpus ? 2 : 0};
    store_writer_activity(scene->writer, &activity);
}

/* What happens in each of the three buckets. */
static void add_bucket(struct scene *scene, double from)
{
    struct store_counters busy = {MS(3000),
                                  MS(4000),
                                  MS(2500),
                                  MS(500),
                                  MS(2000),
                                  40,
                                  30,
                                  20,
                                  10,
                                  .migrations = 5,
                                  .latency_max_ns = MS(6),
                                  .latency = {[2] = 98, [13] = 2}};
    struct store_counters light = {MS(1000), .sleeping_ns = MS(9000), .switches_sleeping = 7};
    add_activity(scene, worker_1, from, from + 10, busy,
                 (struct store_cpu_time[]){{0, MS(2000)}, {2, MS(1000)}});
    add_activity(scene, worker_2, from, from + 10, light,
                 (struct store_cpu_time[]){{1, MS(750)}, {2, MS(250)}});
    add_activity(scene, stuck, from, from + 10, (struct store_counters){.sleeping_ns = MS(10000)},
                 NULL);
    add_activity(scene, hog, from, from + 10, (struct store_counters){MS(8000)},
                 (struct store_cpu_time[]){{0, MS(7000)}, {3, MS(1000)}});
    scene_burn(scene, worker_1, "main;serve;parse", from, from + 10, 200);
    scene_burn(scene, worker_1, "main;serve;write;sys_write_[k]", from, from + 10, 100);
    scene_burn(scene, worker_2, "main;serve;?", from, from + 10, 100);
    scene_burn(scene, hog, "main;spin", from, from + 10, 800);

    struct store_delay delay = {
        worker_1, STORE_CONTENTION_TASK, HOG, scene_ns(from), scene_ns(from + 10), 40, MS(1900)};
    store_writer_delay(scene->writer, &delay);
    delay = (struct store_delay){
        worker_1, STORE_CONTENTION_TASK, WEB, delay.from_ns, delay.to_ns, 2, MS(100)};
    store_writer_delay(scene->writer, &delay);

    struct store_wakeup wakeup = {worker_2,
                                  scene_stack("main;checkout;pthread_mutex_lock;futex_wait_[k]"),
                                  REASON_LOCK,
                                  STORE_WAKER_TASK,
                                  holder,
                                  scene_stack("main;refill;pthread_mutex_unlock"),
                                  scene_ns(from + 5),
                                  7,
                                  MS(6000)};
    store_writer_wakeup(scene->writer, &wakeup);
    wakeup = (struct store_wakeup){worker_2,
                                   scene_stack("main;nanosleep"),
                                   REASON_SLEEP,
                                   STORE_WAKER_INTERRUPT,
                                   .time_ns = scene_ns(from + 5),
                                   3,
                                   MS(3000)};
    store_writer_wakeup(scene->writer, &wakeup);
}

static void add_short_lives(struct scene *scene)
{
    for (uint32_t i = 0; i < 3; i++) {
        struct store_process about = {
            300 + i, 1, scene_ns(1 + i), scene_ns(2 + i), .name = "cc", .exe = "/usr/bin/cc"};
        add_activity(scene, (struct store_thread){CC + i, 300 + i, "cc"}, 1 + i, 2 + i,
                     (struct store_counters){MS(100)}, NULL);
        store_writer_process(scene->writer, CC + i, &about);
    }
    struct store_thread leak = {LEAK, 400, "leak"};
    struct store_sample fault = {leak,         scene_stack("main;grow"), KIND_FAULTS, scene_ns(6),
                                 .count = 256, .amount = 1 << 20};
    store_writer_sample(scene->writer, &fault);
    add_activity(scene, leak, 5, 7, (struct store_counters){MS(50)}, NULL);
    store_writer_process(scene->writer, LEAK,
                         &(struct store_process){400, 1, scene_ns(5), scene_ns(7), true, "leak"});
}

static void describe_long_lives(struct scene *scene)
{
    store_writer_process(scene->writer, WEB,
                         &(struct store_process){100, 1, scene_ns(-60), .name = "web",
                                                 .exe = "/opt/web", .cgroup = "/web.service",
                                                 .unit = "web.service"});
    store_writer_process(
        scene->writer, HOG,
        &(struct store_process){200, 1, scene_ns(-60), .name = "hog", .cgroup = "/batch"});
}

int scene_set_up(void **state)
{
    static const struct store_cpu cpus[] = {{0, 0}, {1, 1}, {2, 0}, {3, 1}};
    struct scene *scene = *state = scene_new();
    store_writer_topology(scene->writer, cpus, G_N_ELEMENTS(cpus));
    describe_long_lives(scene);
    add_short_lives(scene);
    add_bucket(scene, 0);
    add_bucket(scene, 10);
    assert_int_equal(store_writer_stop(scene->writer, scene_ns(20), STORE_EVENT_PAUSED), 0);

    store_writer_start(scene->writer, scene_ns(30), 100);
    describe_long_lives(scene);
    add_bucket(scene, 30);
    scene_burn(scene, worker_2, "main;serve;regress", 34, 34.02, 300);
    struct store_wait wait = {
        stuck,        STORE_WAIT_STACK, scene_stack("main;transfer;pthread_mutex_lock"),
        scene_ns(30), STATE_SLEEPING,   REASON_LOCK};
    store_writer_wait_begin(scene->writer, &wait);
    scene_finish(scene, 40);
    return 0;
}

int scene_tear_down(void **state)
{
    scene_free(*state);
    return 0;
}

struct selection *scene_selection(const char *query)
{
    struct selection *selection = selection_new(scene_ns(100));
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        g_autofree char *value = parts[1][0] == '@'
                                     ? g_strdup_printf("%.3f", SCENE_START + atof(parts[1] + 1))
                                     : g_strdup(parts[1]);
        assert_int_equal(selection_set(selection, parts[0], value, NULL), 0);
    }
    return selection;
}

static int ask(const struct scene *scene, const char *view, const char *query, char **text,
               struct error *error)
{
    g_autoptr(Selection) selection = scene_selection(query);
    struct view_source source = {scene->path, .memory_bytes = scene->memory_bytes};
    assert_int_equal(view_default_to_whole_store(&source, selection, error), 0);
    assert_int_equal(selection_finish(selection, error), 0);

    size_t size = 0;
    FILE *out = open_memstream(text, &size);
    int result = view_write(view, &source, selection, out, NULL, error);
    fclose(out);
    return result;
}

char *scene_text(const struct scene *scene, const char *view, const char *query)
{
    char *text = NULL;
    struct error error;
    if (ask(scene, view, query, &text, &error) < 0)
        fail_msg("%s?%s: %s", view, query, error.message);
    return text;
}

json_t *scene_json(const struct scene *scene, const char *view, const char *query)
{
    g_autofree char *text = scene_text(scene, view, query);
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (!json)
        fail_msg("%s?%s is not JSON: %s", view, query, text);
    return json;
}

void scene_expect_refusal(const struct scene *scene, const char *view, const char *query,
                          const char *expected)
{
    g_autofree char *text = NULL;
    struct error error;
    assert_int_equal(ask(scene, view, query, &text, &error),
                     scene->memory_bytes ? -EFBIG : -EINVAL);
    assert_holds(error.message, expected);
    assert_string_equal(text, "");
}

json_t *at(json_t *json, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    json_t *found = json;
    for (char **name = names; *name; name++)
        found = json_is_array(found) ? json_array_get(found, strtoul(*name, NULL, 10))
                                     : json_object_get(found, *name);
    if (!found)
        fail_msg("no %s in %s", path, json_dumps(json, 0));
    return found;
}
