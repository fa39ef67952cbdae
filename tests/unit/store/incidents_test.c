/* History survives a disk that fills and a flood of new stacks, and says what it lacks. */
#include <math.h>
#include <sqlite3.h>
#include <sys/statvfs.h>

#include "faulty_vfs.h"
#include "host.h"
#include "store/file/file.h"

#define MIB (INT64_C(1) << 20)
#define HOUR 3600

/* The disk has this much for the store and free space together. */
static struct {
    const char *store;
    int64_t bytes;
} disk;

/* Takes the place of the C library's. */
int fstatvfs(int fd, struct statvfs *status)
{
    int64_t free_bytes = disk.bytes - (int64_t)store_file_size(disk.store);

    *status = (struct statvfs){.f_frsize = 1, .f_blocks = 1, .f_bavail = MAX(free_bytes, 0)};
    return 0;
}

struct verdict {
    double lost;
    double thinned;
    char text[200]; /* gaps, lossy spans and losses */
};

static struct verdict judge(const struct rig *rig, double from, double to, double now,
                            unsigned sources)
{
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(Selection) selection = select_range(AT(from), AT(to), "");
    g_autoptr(GString) text = g_string_new(NULL);
    struct store_coverage coverage;

    selection->now_ns = AT(now);
    assert_int_equal(store_read_coverage(reader,
                                         &(struct store_query){selection, .sources = sources},
                                         &coverage, NULL),
                     0);
    for (guint i = 0; i < coverage.gaps->len; i++) {
        struct store_gap gap = g_array_index(coverage.gaps, struct store_gap, i);

        g_string_append_printf(text, "%s %.0f-%.0f; ", gap.reason, (gap.from_ns - T0) / 1e9,
                               (gap.to_ns - T0) / 1e9);
    }
    for (guint i = 0; i < coverage.lossy->len; i++) {
        struct store_span span = g_array_index(coverage.lossy, struct store_span, i);

        g_string_append_printf(text, "lossy %.0f-%.0f; ", (span.from_ns - T0) / 1e9,
                               (span.to_ns - T0) / 1e9);
    }
    for (guint i = 0; i < coverage.losses->len; i++) {
        struct store_loss loss = g_array_index(coverage.losses, struct store_loss, i);

        g_string_append_printf(text, "%s %d; ", loss.name, (int)loss.count);
    }
    struct verdict verdict = {coverage.lost_share, coverage.thinned_share};

    g_strlcpy(verdict.text, text->str, sizeof(verdict.text));
    return verdict;
}

static int64_t oldest_second(const struct rig *rig, int tier)
{
    g_autofree char *select =
        g_strdup_printf("SELECT min(from_ns) FROM slices WHERE tier = %d AND parent >= 0", tier);

    return (shell_number(rig->options.path, select) - T0) / NS_PER_SECOND;
}

static const char *warning(struct rig *rig, enum store_warning which)
{
    return rig_status(rig).warnings[which];
}

static void open_on_disk(struct rig *rig, int64_t bytes, int64_t second)
{
    disk.store = rig->options.path;
    disk.bytes = bytes;
    rig->options.min_free_bytes = 16 * MIB;
    rig_open(rig, AT(second));
}

static void a_full_disk_costs_old_detail_only(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct host host = {2, 4, 3};

    open_on_disk(rig, 1024 * MIB, 0);
    host_run(&host, rig, 0, 2 * HOUR);
    uint64_t size_before = store_file_size(path);

    assert_string_equal(warning(rig, STORE_WARNING_DISK), "");
    /* Space goes little by little, as under a growing log, and then stays away. */
    for (int step = 0; step < 30; step++) {
        disk.bytes = (int64_t)size_before + (20 - step) * MIB;
        host_run(&host, rig, 2 * HOUR + 10 * step, 2 * HOUR + 10 * step + 10);
    }
    host_run(&host, rig, 2 * HOUR + 300, 2 * HOUR + 900);
    assert_non_null(strstr(warning(rig, STORE_WARNING_DISK), "short of space"));
    assert_in_range(store_file_size(path), 1, size_before);
    assert_in_range(oldest_second(rig, 0), HOUR + 880, HOUR + 900);
    assert_int_equal(oldest_second(rig, 2), 0);
    assert_store_has(&host, path, 0, 2 * HOUR + 900);
    assert_store_has(&host, path, HOUR + 910, HOUR + 930);
    assert_int_equal(rig_status(rig).write_errors, 0);

    /* A restart in the middle of the shortage costs nothing more. */
    store_writer_stop(rig->writer, AT(2 * HOUR + 900), STORE_EVENT_STOPPED);
    rig_close(rig);
    open_on_disk(rig, 0, 2 * HOUR + 900);
    rig_advance(rig, AT(2 * HOUR + 910));
    assert_store_has(&host, path, 0, 2 * HOUR + 900);
    assert_store_has(&host, path, HOUR + 920, HOUR + 940);
    disk.bytes = 1024 * MIB;
    rig_advance(rig, AT(2 * HOUR + 920));
    assert_string_equal(warning(rig, STORE_WARNING_DISK), "");
}

static void a_short_disk_never_costs_the_newest_hour(void **state)
{
    struct rig *rig = *state;
    struct host host = {2, 100, 0};

    open_on_disk(rig, 1024 * MIB, 0);
    host_run(&host, rig, 0, 300);
    assert_true(store_file_size(rig->options.path) > STORE_MIN_BYTES * 5 / 4);
    disk.bytes = 0;
    host_run(&host, rig, 300, 320);
    assert_int_equal(oldest_second(rig, 0), 0);
    assert_store_has(&host, rig->options.path, 0, 320);

    /* It grows for that, but only to the size that the warning gives. */
    uint64_t limit = rig_status(rig).limit_bytes;
    g_autofree char *size = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);

    assert_non_null(strstr(warning(rig, STORE_WARNING_DISK), size));
    assert_in_range(store_file_size(rig->options.path), 1, limit);
}

static void on_a_small_disk_the_store_leaves_what_is_to_be_free(void **state)
{
    struct rig *rig = *state;
    struct host host = {2, 40, 0};

    open_on_disk(rig, 21 * MIB, 0);
    for (int64_t second = 0; second < 2400; second += 10) {
        host_run(&host, rig, second, second + 10);
        assert_in_range(store_file_size(rig->options.path), 1, 5 * MIB);
        assert_string_equal(warning(rig, STORE_WARNING_DISK), "");
    }
    assert_true(oldest_second(rig, 0) > 0);
    assert_store_has(&host, rig->options.path, 2390, 2400);
}

/* Every stack is new. A quarter of them end in `cold` and the rest in `hot`, which has the longer
 * ones. Once a second, another process has a new stack too. */
static void flood(struct rig *rig, int from, int to, int rate)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(from);

    for (int second = from; second < to; second++) {
        g_autofree char *quiet = g_strdup_printf("main;request;step%d", second);

        for (int i = 0; i < rate; i++) {
            g_autoptr(GString) path = g_string_new("main");

            for (int depth = i % 4 ? 24 : 16; depth > 0; depth--)
                g_string_append_printf(path, ";f%d", g_rand_int_range(random, 0, 8));
            g_string_append(path, i % 4 ? ";hot" : ";cold");
            rig_tick(rig, 1, AT(second) + i * (NS_PER_SECOND / rate), path->str);
        }
        if (second % 20 == 0)
            rig_tick(rig, 2, AT(second), quiet);
        rig_advance(rig, AT(second + 1));
    }
}

static double weight_ending_in(const char *folded, const char *leaf)
{
    g_autofree char *mark = g_strdup_printf(";%s ", leaf);
    size_t length = strlen(mark);
    double weight = 0;

    /* Under ASan each strstr() would measure the whole text. */
    for (const char *at = folded; *at; at++)
        if (at[0] == ';' && at[1] == leaf[0] && strncmp(at, mark, length) == 0)
            weight += (double)g_ascii_strtoull(at + length, NULL, 10);
    return weight;
}

/* Returns the error that an answer states, after checking the share of `hot` against it. */
static double checked_error(struct rig *rig, int from, int to, int64_t max_rows)
{
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(Selection) selection = select_range(AT(from), AT(to), "pid=101");
    g_autoptr(Profile) profile = profile_new();
    double hot = 0;

    assert_int_equal(store_read_profile(reader,
                                        &(struct store_query){selection, .max_rows = max_rows},
                                        profile, NULL),
                     0);
    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++)
        if (g_str_equal(profile_leaf(profile, id)->name, "hot"))
            hot += profile_stack(profile, id)->self.weight;
    double error = profile_quality(profile).sampling_error;

    assert_true(fabs(hot / profile_total(profile).weight - 0.75) <= error + 1e-9);
    return error;
}

static void a_flood_of_new_stacks_costs_its_own_detail(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct host host = {3, 5, 3};

    rig->options.max_bytes = 8 * MIB;
    rig_open(rig, T0);
    host_run(&host, rig, 0, 600);
    g_autofree char *past = read_folded(path, AT(3), AT(17), "");

    flood(rig, 600, 720, 1000);
    assert_int_equal(rig_status(rig).write_errors + rig_status(rig).dropped_records, 0);
    assert_non_null(strstr(warning(rig, STORE_WARNING_FLOOD), "resampled"));
    assert_folded(path, AT(3), AT(17), "", past);
    assert_store_has(&host, path, 0, 600);
    assert_string_equal(judge(rig, 0, 600, 720, 0).text, "");

    /* Totals are exact, whole stacks stand for the others, and the answer says how many. */
    g_autofree char *folded = read_folded(path, AT(660), AT(720), "pid=101");
    struct verdict verdict = judge(rig, 660, 720, 720, 0);

    assert_int_equal(weight_ending_in(folded, "hot") + weight_ending_in(folded, "cold"), 60000);
    assert_true(checked_error(rig, 600, 720, 0) < 0.15);
    checked_error(rig, 660, 720, 1);
    for (int second = 600; second < 720; second += 5)
        checked_error(rig, second, second + 5, 0);
    assert_true(verdict.thinned > 0.9 && verdict.thinned < 1 && verdict.lost == 0);
    assert_folded(path, AT(700), AT(710), "pid=102", "db;main;request;step700 1");

    rig_advance(rig, AT(790));
    assert_string_equal(warning(rig, STORE_WARNING_FLOOD), "");
}

static void samples_without_a_stack_count_in_the_stated_error(void **state)
{
    struct rig *rig = *state;

    /* The first second uses up the budget, before any stack has been chosen to stand for others. */
    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, T0);
    for (int i = 0; i < 1000; i++) {
        g_autofree char *name = g_strdup_printf("%04000d", i);

        rig_tick(rig, 2, T0, name);
    }
    flood(rig, 1, 2, 1000);
    assert_int_equal(store_writer_flush(rig->writer, AT(2)), 0);
    assert_folded(rig->options.path, AT(1), AT(2), "pid=101", "web;[stack not kept] 1000");
    assert_float_equal(checked_error(rig, 1, 2, 0), 1, 1e-9);
}

static void a_limit_below_the_size_of_the_dictionary_keeps_the_hours(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct host host = {3, 5, 3};

    rig->options.max_bytes = 64 * MIB;
    host.start = HOUR - 60;
    rig_open(rig, AT(host.start));
    host_run(&host, rig, host.start, HOUR);
    flood(rig, HOUR, HOUR + 600, 100);
    rig_close(rig);
    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, AT(HOUR + 600));
    rig_advance(rig, AT(HOUR + 610));
    assert_in_range(store_file_size(path), 1, STORE_MIN_BYTES);
    assert_store_has(&host, path, host.start, HOUR);
    assert_int_equal(read_totals(path, AT(HOUR), AT(HOUR + 600), "pid=101").counts[KIND_CPU],
                     600 * 100);
}

/* Compilers on 16 cores add about 45 kB of new stacks a second. This has a 70th of that, and of the
 * default size. Its store is over half full, as every old one is. */
static void a_compile_farm_is_not_thinned_in_an_old_store(void **state)
{
    struct rig *rig = *state;
    sqlite3 *db;

    rig->options.max_bytes = 32 * MIB;
    rig_open(rig, T0);
    sqlite3_open(rig->options.path, &db);
    assert_int_equal(
        sqlite3_exec(db, "CREATE TABLE history AS SELECT zeroblob(15 << 20)", NULL, NULL, NULL), 0);
    sqlite3_close(db);
    for (int i = 0; i < 20 * HOUR; i++) {
        g_autofree char *path = g_strdup_printf("pass%d;step%d", i / 300, i % 300);

        rig_tick(rig, 1, AT(i / 20), path);
        if (i % 200 == 199)
            rig_advance(rig, AT(i / 20 + 1));
    }
    assert_int_equal(rig_status(rig).thinned_stacks, 0);
}

static void what_was_pending_at_a_crash_is_lost(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    rig_tick(rig, 1, AT(1), "main");
    store_writer_loss(rig->writer, AT(1), "pending_cpu", 3);
    assert_int_equal(store_writer_flush(rig->writer, AT(2)), 0);
    assert_float_equal(judge(rig, 0, 2, 2, 0).lost, 0, 1e-6);
    rig_close(rig);
    rig_open(rig, AT(60));
    assert_float_equal(judge(rig, 0, 2, 60, 0).lost, 0.75, 1e-6);
}

/* With no maintenance in between, the new stacks would overflow the write queue. */
static void a_full_write_queue_resamples_stacks_and_counts_them(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    flood(rig, 1, 2, 80000);
    assert_int_equal(store_writer_flush(rig->writer, AT(2)), 0);
    g_autofree char *folded = read_folded(rig->options.path, T0, AT(2), "");

    assert_int_equal(weight_ending_in(folded, "hot") + weight_ending_in(folded, "cold"), 80000);
    assert_true(rig_status(rig).thinned_stacks > 0);
    assert_float_equal(judge(rig, 0, 2, 2, 0).thinned, rig_status(rig).thinned_stacks / 80000.,
                       1e-6);
}

static void a_loss_belongs_to_its_time_and_its_subject(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    for (int second = 0; second < 180; second++) {
        struct store_thread thread = {1, 101, "main"};
        bool is_lost = second >= 73 && second < 95;

        for (int i = 0; i < 10 && !is_lost; i++)
            rig_tick(rig, 1, AT(second) + i * NS_PER_MS, "main");
        store_writer_loss_during(rig->writer, AT(second), AT(second + 1), "cpu_ring_full",
                                 10 * is_lost);
        store_writer_activity(rig->writer,
                              &(struct store_activity){thread, AT(second), AT(second + 1), {1}});
        store_writer_wakeup(rig->writer,
                            &(struct store_wakeup){thread, .waker = thread, .time_ns = AT(second)});
        store_writer_loss(rig->writer, AT(second), "waker_ring_full", second == 12 ? 30 : 0);
        store_writer_loss(rig->writer, AT(second), "thread_report_ring_full", 10 * (second == 25));
        rig_advance(rig, AT(second + 1));
    }
    assert_string_equal(judge(rig, 0, 180, 180, 0).text, "lossy 73-95; cpu_ring_full 220; ");
    assert_string_equal(judge(rig, 63, 73, 180, 0).text, "");
    assert_string_equal(judge(rig, 95, 105, 180, 0).text, "");
    assert_float_equal(judge(rig, 75, 85, 180, 0).lost, 1, 1e-6);
    assert_float_equal(judge(rig, 68, 78, 180, 0).lost, 0.5, 1e-6);
    assert_float_equal(judge(rig, 80, 80.01, 180, 0).lost, 1, 1e-6);
    assert_float_equal(judge(rig, 10, 30, 180, 0).lost, 0, 1e-6);
    assert_float_equal(judge(rig, 10, 20, 180, STORE_FROM_WAKERS).lost, 0.75, 1e-6);
    assert_float_equal(judge(rig, 20, 180, 180, STORE_FROM_WAKERS).lost, 0, 1e-6);
    assert_float_equal(judge(rig, 20, 30, 180, STORE_FROM_COUNTERS).lost, 0.5, 1e-6);
    assert_float_equal(judge(rig, 30, 180, 180, STORE_FROM_COUNTERS).lost, 0, 1e-6);
}

static void a_bucket_that_is_too_big_is_a_loss_of_that_bucket(void **state)
{
    struct rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, T0);
    for (int i = 0; i < 100000; i++)
        rig_sample(rig,
                   (struct store_sample){{1, g_rand_int(random), "main"},
                                         .time_ns = AT(5),
                                         .count = 1,
                                         .amount = g_rand_int(random)},
                   "main");
    rig_tick(rig, 1, AT(15), "main");
    rig_advance(rig, AT(20));
    assert_string_equal(judge(rig, 0, 10, 20, 0).text, "lossy 0-10; cpu_bucket_too_big 100000; ");
    assert_float_equal(judge(rig, 0, 10, 20, 0).lost, 1, 1e-6);
    assert_string_equal(judge(rig, 10, 20, 20, 0).text, "");
}

static void time_that_is_not_written_yet_is_a_gap(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    assert_int_equal(store_writer_flush(rig->writer, T0), 0);
    assert_string_equal(judge(rig, 0, 5, 5, 0).text, "behind 0-5; ");
    rig_advance(rig, AT(20));
    assert_string_equal(judge(rig, 10, 50, 50, 0).text, "behind 20-50; ");
    assert_string_equal(judge(rig, 30, 900, 50, 0).text, "behind 30-50; ");
    assert_int_equal(store_writer_flush(rig->writer, AT(50)), 0);
    assert_string_equal(judge(rig, 10, 900, 50, 0).text, "");
}

static void writing_resumes_at_the_next_maintenance(void **state)
{
    struct rig *rig = *state;
    struct fault *fault = faulty_vfs_install();
    struct host host = {2, 5, 3};

    rig->options.vfs = FAULTY_VFS;
    rig_open(rig, T0);
    *fault = (struct fault){0, SQLITE_FULL, true};
    host_run(&host, rig, 0, 10);
    assert_non_null(strstr(rig_status(rig).problem, "disk is full"));
    fault->countdown = -1;
    store_writer_maintain(rig->writer);
    assert_string_equal(rig_status(rig).problem, "");
    assert_store_has(&host, rig->options.path, 0, 10);
}

static bool only_db_is_alive(void *context, uint32_t pid, int64_t started_ns)
{
    return pid == 102 || pid == 104;
}

static void describe(struct rig *rig, uint64_t identity, uint32_t pid, uint32_t parent_pid,
                     const char *parent_name, int64_t started_ns)
{
    store_writer_process(rig->writer, identity,
                         &(struct store_process){pid, parent_pid, started_ns, .name = "job",
                                                 .parent_name = parent_name});
}

static void a_restart_ends_what_has_gone_and_keeps_parents(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    describe(rig, 3, 103, 50, "cron", AT(1));
    describe(rig, 4, 104, 50, "cron", AT(2));
    describe(rig, 5, 105, 50, "cron", AT(3));
    store_writer_stop(rig->writer, AT(20), STORE_EVENT_STOPPED);
    rig_close(rig);
    assert_int_equal(store_writer_open(&rig->options, &rig->writer, NULL), 0);
    store_writer_start(rig->writer, AT(100), 100);
    describe(rig, 3, 103, 1, "init", T0);     /* adopted */
    describe(rig, 6, 104, 50, "cron", AT(2)); /* it has run another program */
    store_writer_end_vanished(rig->writer, only_db_is_alive, NULL);
    rig_advance(rig, AT(110));
    g_autofree char *rows =
        shell_text(rig->options.path,
                   "SELECT pid, parent_pid, (SELECT text FROM names WHERE id = parent_name), "
                   "started_ns / 1000000000 % 100, exited_ns / 1000000000 % 100 FROM processes");

    assert_string_equal(rows, "101|0||0|20\n102|0||0|0\n103|50|cron|1|0\n104|50|cron|2|20\n"
                              "105|50|cron|3|20\n104|50|cron|2|0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_full_disk_costs_old_detail_only),
        RIG_TEST(a_short_disk_never_costs_the_newest_hour),
        RIG_TEST(on_a_small_disk_the_store_leaves_what_is_to_be_free),
        RIG_TEST(a_flood_of_new_stacks_costs_its_own_detail),
        RIG_TEST(samples_without_a_stack_count_in_the_stated_error),
        RIG_TEST(a_limit_below_the_size_of_the_dictionary_keeps_the_hours),
        RIG_TEST(a_compile_farm_is_not_thinned_in_an_old_store),
        RIG_TEST(what_was_pending_at_a_crash_is_lost),
        RIG_TEST(a_full_write_queue_resamples_stacks_and_counts_them),
        RIG_TEST(a_loss_belongs_to_its_time_and_its_subject),
        RIG_TEST(a_bucket_that_is_too_big_is_a_loss_of_that_bucket),
        RIG_TEST(time_that_is_not_written_yet_is_a_gap),
        RIG_TEST(writing_resumes_at_the_next_maintenance),
        RIG_TEST(a_restart_ends_what_has_gone_and_keeps_parents),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
