/* Delivers a real store to a scripted server, on a simulated clock. */
#include "export/delivery.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <glib/gstdio.h>

#include "base/log.h"
#include "export/position.h"
#include "export/series.h"
#include "store/writer.h"

/* The start of a minute. */
#define T0 (1800000000 * NS_PER_SECOND)
#define AT(seconds) (T0 + (seconds)*NS_PER_SECOND)
#define BUCKET_SECONDS 10

struct world {
    struct clock clock;
    int64_t now_ns;
    int64_t stop_ns;
    char *directory;
    char *db_path;
    struct store_writer *writer;
    struct push_settings settings;
    struct target target;
    const long *statuses; /* of the next answers, where 0 is no answer; 200 from the first -1 on */
    int64_t retry_after_ns;
    const char *const *bodies; /* of the next answers; empty ones from the first NULL on */
    GString *taken;            /* the bodies that the server took */
    GArray *tries;             /* the time of each request */
    json_t *status;            /* after the last run */
};

static int64_t read_clock(const struct clock *clock, clockid_t id)
{
    return ((const struct world *)clock)->now_ns;
}

static bool pass_time(void *data, int64_t duration_ns)
{
    struct world *world = data;

    world->now_ns = MIN(world->now_ns + duration_ns, world->stop_ns);
    return world->now_ns < world->stop_ns;
}

static bool answer(void *data, const struct post *post, struct reply *reply)
{
    struct world *world = data;
    long status = world->statuses && *world->statuses >= 0 ? *world->statuses++ : 200;

    g_array_append_val(world->tries, world->now_ns);
    reply_clear(reply);
    *reply = (struct reply){status, world->retry_after_ns, g_byte_array_new()};
    if (world->bodies && *world->bodies) {
        g_byte_array_append(reply->body, (const guint8 *)*world->bodies, strlen(*world->bodies));
        world->bodies++;
    }
    error_format(&reply->problem, "status %ld", status);
    if (status == 200)
        g_string_append_len(world->taken, g_bytes_get_data(post->body, NULL),
                            (gssize)g_bytes_get_size(post->body));
    return status == 200;
}

/* One request for each of the batch's rows: "web 0-30 x30; ". */
static int encode(const struct batch *batch, GHashTable *known, GArray *posts, struct error *error)
{
    for (guint i = 0; i < batch->samples->len; i++) {
        const struct stored_sample *row = &g_array_index(batch->samples, struct stored_sample, i);
        char *text = g_strdup_printf("%s %d-%d x%d; ", row->thread.process->about.name,
                                     (int)((batch->from_ns - T0) / NS_PER_SECOND),
                                     (int)((batch->to_ns - T0) / NS_PER_SECOND), (int)row->count);
        struct post post = {.body = g_bytes_new_take(text, strlen(text))};

        g_array_append_val(posts, post);
    }
    return 0;
}

static void open_store(struct world *world)
{
    const struct store_options options = {world->db_path, BUCKET_SECONDS * NS_PER_SECOND};

    assert_int_equal(store_writer_open(&options, &world->writer, NULL), 0);
}

static int set_up(void **state)
{
    struct world *world = *state = g_new(struct world, 1);

    *world = (struct world){
        .clock = {read_clock},
        .directory = g_dir_make_tmp("delivery-XXXXXX", NULL),
        .settings = {.labels = g_ptr_array_new(), .interval_ns = 30 * NS_PER_SECOND},
        .target = {"test", .encode = encode},
        .taken = g_string_new(NULL),
        .tries = g_array_new(false, false, sizeof(int64_t)),
    };
    world->db_path = g_build_filename(world->directory, "profiles.db", NULL);
    log_set_level(LOG_LEVEL_ERROR);
    open_store(world);
    return 0;
}

static void remove_files(const struct world *world, const char *prefix)
{
    g_autoptr(GDir) directory = g_dir_open(world->directory, 0, NULL);

    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(world->directory, name, NULL);

        if (g_str_has_prefix(name, prefix))
            g_remove(path);
    }
}

static int tear_down(void **state)
{
    struct world *world = *state;

    store_writer_close(world->writer);
    remove_files(world, "");
    g_rmdir(world->directory);
    g_free(world->directory);
    g_free(world->db_path);
    g_ptr_array_unref(world->settings.labels);
    g_string_free(world->taken, true);
    g_array_unref(world->tries);
    json_decref(world->status);
    g_free(world);
    return 0;
}

/* A run of collection, with a sample a second of "web", and of "db" if there are two processes. */
static void collect(struct world *world, int from, int to, uint64_t processes)
{
    struct frame frame = {.name = "main"};

    frame_finish(&frame);
    store_writer_start(world->writer, AT(from), 1);
    for (uint64_t id = 1; id <= processes; id++) {
        store_writer_process(world->writer, id,
                             &(struct store_process){.pid = id, .name = id == 1 ? "web" : "db"});
        for (int second = from; second < to; second++)
            store_writer_sample(world->writer, &(struct store_sample){
                                                   .thread = {id, id, "main"},
                                                   .stack = {(const struct frame *[]){&frame}, 1},
                                                   .time_ns = AT(second),
                                                   .count = 1,
                                                   .amount = NS_PER_SECOND});
    }
    assert_int_equal(store_writer_stop(world->writer, AT(to), STORE_EVENT_PAUSED), 0);
}

/* One life of the server process, which begins with nothing but the saved position. */
static void deliver(struct world *world, int from, int to)
{
    struct endpoint *unused;

    assert_int_equal(
        endpoint_new(&(struct endpoint_options){"http://unused.invalid"}, &unused, NULL), 0);

    struct delivery *delivery = delivery_new(&world->target, unused, &world->settings);

    world->now_ns = AT(from);
    world->stop_ns = AT(to);
    delivery_run(delivery, world->db_path, world->directory,
                 &(struct delivery_io){&world->clock, pass_time, answer, world});
    json_decref(world->status);
    world->status = delivery_status(delivery);
    delivery_free(delivery);
}

static int64_t figure(const struct world *world, const char *name)
{
    assert_true(json_is_number(json_object_get(world->status, name)));
    return (int64_t)json_number_value(json_object_get(world->status, name));
}

static int64_t pause_after(const struct world *world, guint try)
{
    return g_array_index(world->tries, int64_t, try + 1) -
           g_array_index(world->tries, int64_t, try);
}

static void buckets_are_added_up_by_interval(void **state)
{
    struct world *world = *state;

    collect(world, 10, 90, 1);
    deliver(world, 90, 200);
    assert_string_equal(world->taken->str, "web 10-30 x20; web 30-60 x30; web 60-90 x30; ");
    assert_int_equal(figure(world, "requests"), 3);
    assert_int_equal(figure(world, "until_timestamp_seconds"), AT(90) / NS_PER_SECOND);
    assert_int_equal(figure(world, "lag_seconds"), 0);
}

static void an_unfinished_interval_waits_for_one_more_interval(void **state)
{
    struct world *world = *state;

    collect(world, 0, 20, 1);
    deliver(world, 20, 59);
    assert_string_equal(world->taken->str, "");
    deliver(world, 60, 61);
    assert_string_equal(world->taken->str, "web 0-20 x20; ");
}

static void no_batch_spans_a_gap_and_a_gap_is_not_skipped_data(void **state)
{
    struct world *world = *state;

    collect(world, 0, 10, 1);
    collect(world, 20, 30, 1);
    deliver(world, 30, 31);
    assert_string_equal(world->taken->str, "web 0-10 x10; web 20-30 x10; ");
    assert_int_equal(figure(world, "skipped_ns"), 0);
}

static void a_restart_sends_only_the_requests_that_were_not_taken(void **state)
{
    struct world *world = *state;

    collect(world, 0, 30, 2);
    world->statuses = (long[]){200, 503, -1};
    world->retry_after_ns = NS_PER_MINUTE;
    deliver(world, 30, 40);
    assert_string_equal(world->taken->str, "db 0-30 x30; ");
    assert_int_equal(figure(world, "lag_seconds"), 10);
    deliver(world, 40, 50);
    deliver(world, 50, 60);
    assert_string_equal(world->taken->str, "db 0-30 x30; web 0-30 x30; ");
}

static void a_restart_sends_a_database_the_whole_batch_again(void **state)
{
    struct world *world = *state;

    collect(world, 0, 30, 2);
    world->target.is_database = true;
    world->statuses = (long[]){200, 503, -1};
    world->retry_after_ns = NS_PER_MINUTE;
    deliver(world, 30, 40);
    deliver(world, 40, 50);
    assert_string_equal(world->taken->str, "db 0-30 x30; db 0-30 x30; web 0-30 x30; ");
}

static void a_new_store_is_sent_from_its_start(void **state)
{
    struct world *world = *state;

    collect(world, 0, 30, 1);
    deliver(world, 30, 31);
    store_writer_close(world->writer);
    remove_files(world, "profiles.db");
    open_store(world);
    collect(world, 30, 60, 1);
    deliver(world, 60, 61);
    assert_string_equal(world->taken->str, "web 0-30 x30; web 30-60 x30; ");
}

static void a_damaged_position_means_the_start_of_history(void **state)
{
    struct world *world = *state;
    g_autofree char *path = g_build_filename(world->directory, "test.cursor", NULL);

    collect(world, 0, 30, 1);
    deliver(world, 30, 31);
    assert_int_equal(position_load(path).to_ns, AT(30));
    assert_true(g_file_set_contents(path, "[\"", -1, NULL));
    deliver(world, 31, 32);
    assert_string_equal(world->taken->str, "web 0-30 x30; web 0-30 x30; ");
}

static void pauses_double_up_to_a_minute_and_start_again_after_a_success(void **state)
{
    struct world *world = *state;

    collect(world, 0, 60, 1);
    world->statuses = (long[]){0, 503, 429, 401, 404, 502, 0, 0, 0, 0, 200, 503, -1};
    deliver(world, 60, 600);
    assert_string_equal(world->taken->str, "web 0-30 x30; web 30-60 x30; ");
    assert_int_equal(figure(world, "failures"), 11);
    for (guint try = 0; try < 10; try++) {
        int64_t longest_ns = MIN(500 * NS_PER_MS << try, NS_PER_MINUTE);

        assert_in_range(pause_after(world, try), longest_ns / 2, longest_ns);
    }
    assert_in_range(pause_after(world, 11), 250 * NS_PER_MS, 500 * NS_PER_MS);
    assert_string_equal(json_string_value(json_object_get(world->status, "problem")), "");
}

static void retry_after_is_obeyed(void **state)
{
    struct world *world = *state;

    collect(world, 0, 30, 1);
    world->statuses = (long[]){429, -1};
    world->retry_after_ns = 120 * NS_PER_SECOND;
    deliver(world, 30, 600);
    assert_in_range(pause_after(world, 0), 120 * NS_PER_SECOND, 121 * NS_PER_SECOND);
}

static void refused_data_is_counted_and_not_sent_again(void **state)
{
    struct world *world = *state;

    collect(world, 0, 150, 1);
    world->statuses = (long[]){400, 409, 413, 422, -1};
    deliver(world, 150, 151);
    assert_string_equal(world->taken->str, "web 120-150 x30; ");
    assert_int_equal(figure(world, "refusals"), 4);
    assert_int_equal(figure(world, "failures"), 0);
}

static void eight_internal_errors_drop_a_request_unless_the_target_is_a_database(void **state)
{
    static const long errors[] = {500, 500, 500, 500, 500, 500, 500, 500, -1};
    struct world *world = *state;

    collect(world, 0, 30, 1);
    world->statuses = errors;
    deliver(world, 30, 600);
    assert_string_equal(world->taken->str, "");
    assert_int_equal(figure(world, "refusals"), 1);
    collect(world, 600, 630, 1);
    world->target.is_database = true;
    world->statuses = errors;
    deliver(world, 630, 1200);
    assert_string_equal(world->taken->str, "web 600-630 x30; ");
}

static const char *problem(const struct world *world)
{
    return json_string_value(json_object_get(world->status, "problem"));
}

static void an_answer_from_the_wrong_place_is_no_success(void **state)
{
    struct world *world = *state;

    collect(world, 0, 30, 1);
    world->target.judge = parca_target.judge;
    world->bodies = (const char *[]){"\n<!doctype html>", "OK", "", "{}", NULL};
    deliver(world, 30, 600);
    assert_int_equal(figure(world, "failures"), 3);
    assert_int_equal(figure(world, "requests"), 1);
    assert_int_equal(figure(world, "refusals"), 0);
}

static void a_limit_on_series_drops_one_request_at_once(void **state)
{
    struct world *world = *state;

    collect(world, 0, 60, 1);
    world->statuses = (long[]){200, 429, -1};
    world->bodies = (const char *[]){"{}",
                                     "{\"code\":\"resource_exhausted\",\"message\":\"Maximum "
                                     "active series limit exceeded (5000/5000)\"}",
                                     NULL};
    deliver(world, 60, 600);
    assert_int_equal(world->tries->len, 2);
    assert_int_equal(figure(world, "refusals"), 1);
    assert_string_equal(problem(world), "status 429");
}

static void no_request_is_throttled_for_ever(void **state)
{
    struct world *world = *state;
    long statuses[17] = {[16] = -1};

    for (int i = 0; i < 16; i++)
        statuses[i] = 429;
    collect(world, 0, 60, 1);
    world->statuses = statuses;
    deliver(world, 60, 900);
    assert_string_equal(world->taken->str, "web 30-60 x30; ");
    assert_int_equal(figure(world, "refusals"), 1);
}

static void otlp_is_retried_after_four_statuses_only(void **state)
{
    struct world *world = *state;

    collect(world, 0, 90, 1);
    world->target.judge = otlp_target.judge;
    world->statuses = (long[]){429, 502, 503, 504, 0, 200, 500, 400, -1};
    deliver(world, 90, 600);
    assert_string_equal(world->taken->str, "web 0-30 x30; ");
    assert_int_equal(figure(world, "failures"), 5);
    assert_int_equal(figure(world, "refusals"), 2);
    assert_non_null(strstr(problem(world), "Collector 0.148"));
}

/* The probes are empty, and Pyroscope answers one that gets through with 500. */
static void a_wrong_token_costs_otlp_one_request_and_not_the_backlog(void **state)
{
    struct world *world = *state;

    collect(world, 0, 90, 1);
    world->target.judge = otlp_target.judge;
    world->statuses = (long[]){401, 401, 0, 404, 500, -1};
    deliver(world, 90, 600);
    assert_string_equal(world->taken->str, "web 30-60 x30; web 60-90 x30; ");
    assert_int_equal(figure(world, "refusals"), 1);
}

static void what_is_too_old_for_the_target_is_counted_as_skipped(void **state)
{
    struct world *world = *state;

    collect(world, 0, 90, 1);
    world->target.max_age_ns = NS_PER_MINUTE;
    deliver(world, 100, 101);
    assert_string_equal(world->taken->str, "web 60-90 x30; ");
    assert_int_equal(figure(world, "skipped_ns"), NS_PER_MINUTE);
}

static int add_split_request(const struct batch *batch, const GArray *profiles, void *posts,
                             struct error *error)
{
    const struct profile *profile = g_array_index(profiles, struct labelled_profile, 0).profile;
    char *text = g_strdup_printf("%.0f samples from %d ms; ", profile_total(profile).count,
                                 (int)((profile->info.from_ns - T0) / NS_PER_MS));
    struct post post = {.body = g_bytes_new_take(text, strlen(text))};

    assert_int_equal(profiles->len, 1);
    g_array_append_val(posts, post);
    return 0;
}

static int encode_split(const struct batch *batch, GHashTable *known, GArray *posts,
                        struct error *error)
{
    return batch_split(batch, NULL, add_split_request, posts, error);
}

/* The parts differ in time, or a server would take the second for a copy of the first. */
static void a_large_batch_is_split_into_requests_that_lose_nothing(void **state)
{
    enum {
        NAMES = 130 /* whose pairs are 16,900 stacks */
    };
    struct world *world = *state;
    struct frame frames[NAMES];
    char names[NAMES][8];

    for (int i = 0; i < NAMES; i++) {
        g_snprintf(names[i], sizeof(names[i]), "f%d", i);
        frames[i] = (struct frame){.name = names[i]};
        frame_finish(&frames[i]);
    }
    store_writer_start(world->writer, AT(0), 1);
    store_writer_process(world->writer, 1, &(struct store_process){.pid = 1, .name = "web"});
    for (int i = 0; i < NAMES * NAMES; i++) {
        const struct frame *stack[] = {&frames[i / NAMES], &frames[i % NAMES]};

        store_writer_sample(world->writer, &(struct store_sample){.thread = {1, 1, "main"},
                                                                  .stack = {stack, 2},
                                                                  .time_ns = AT(i % 30),
                                                                  .count = 1,
                                                                  .amount = NS_PER_MS});
    }
    assert_int_equal(store_writer_stop(world->writer, AT(30), STORE_EVENT_PAUSED), 0);
    world->target.encode = encode_split;
    deliver(world, 30, 31);
    assert_string_equal(world->taken->str, "16000 samples from 0 ms; 900 samples from 1 ms; ");
}

static int list_series(const struct batch *batch, const GArray *profiles, void *posts,
                       struct error *error)
{
    static const struct label_names names = {.service = "service"};
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < profiles->len; i++) {
        const struct labelled_profile *item = &g_array_index(profiles, struct labelled_profile, i);
        g_autoptr(GPtrArray) labels = batch_labels(batch, item->process, &names);

        g_string_append_printf(text, "%s=%.0f ", (char *)labels->pdata[1],
                               profile_total(item->profile).count);
    }
    g_array_append_vals(posts, &(struct post){.body = g_string_free_to_bytes(text)}, 1);
    return 0;
}

static int encode_series(const struct batch *batch, GHashTable *known, GArray *posts,
                         struct error *error)
{
    return batch_split(batch, NULL, list_series, posts, error);
}

/* Of each sort there are 100, and number N has N samples. Services are two, and have one each. */
static void kernel_threads_and_minor_programs_share_a_series(void **state)
{
    struct world *world = *state;
    g_autoptr(GString) expected = g_string_new("other=3240 kernel=5050 ");
    struct frame frame = {.name = "main"};

    frame_finish(&frame);
    store_writer_start(world->writer, AT(0), 1);
    for (uint64_t id = 1; id <= 202; id++) {
        bool is_kernel = id > 100 && id <= 200;
        uint64_t count = id > 200 ? 1 : (id - 1) % 100 + 1;
        g_autofree char *name = g_strdup_printf("%s%d", is_kernel ? "kworker/" : "job", (int)id);

        store_writer_process(world->writer, id,
                             &(struct store_process){.pid = 10 + id,
                                                     .parent_pid = is_kernel ? 2 : 1,
                                                     .name = name,
                                                     .unit = id == 201 ? "web.service" : "",
                                                     .pod = id == 202 ? "db-0" : "",
                                                     .workload = id == 202 ? "db" : ""});
        store_writer_sample(world->writer,
                            &(struct store_sample){.thread = {id, id, "main"},
                                                   .stack = {(const struct frame *[]){&frame}, 1},
                                                   .time_ns = AT(1),
                                                   .count = count,
                                                   .amount = count * NS_PER_SECOND});
    }
    assert_int_equal(store_writer_stop(world->writer, AT(30), STORE_EVENT_PAUSED), 0);
    world->target.encode = encode_series;
    deliver(world, 30, 31);
    for (int id = 100; id > 80; id--)
        g_string_append_printf(expected, "job%d=%d ", id, id);
    g_string_append(expected, "web=1 db=1 ");
    assert_string_equal(world->taken->str, expected->str);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(buckets_are_added_up_by_interval),
        TEST(an_unfinished_interval_waits_for_one_more_interval),
        TEST(no_batch_spans_a_gap_and_a_gap_is_not_skipped_data),
        TEST(a_restart_sends_only_the_requests_that_were_not_taken),
        TEST(a_restart_sends_a_database_the_whole_batch_again),
        TEST(a_new_store_is_sent_from_its_start),
        TEST(a_damaged_position_means_the_start_of_history),
        TEST(pauses_double_up_to_a_minute_and_start_again_after_a_success),
        TEST(retry_after_is_obeyed),
        TEST(refused_data_is_counted_and_not_sent_again),
        TEST(eight_internal_errors_drop_a_request_unless_the_target_is_a_database),
        TEST(an_answer_from_the_wrong_place_is_no_success),
        TEST(a_limit_on_series_drops_one_request_at_once),
        TEST(no_request_is_throttled_for_ever),
        TEST(otlp_is_retried_after_four_statuses_only),
        TEST(a_wrong_token_costs_otlp_one_request_and_not_the_backlog),
        TEST(kernel_threads_and_minor_programs_share_a_series),
        TEST(what_is_too_old_for_the_target_is_counted_as_skipped),
        TEST(a_large_batch_is_split_into_requests_that_lose_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
