/* The store stays within its size, whatever is written and whoever reads. */
#include <sqlite3.h>
#include <unistd.h>

#include "host.h"
#include "store/file/file.h"

static void run_within_limit(const struct host *host, struct rig *rig, int64_t from, int64_t to)
{
    for (int64_t second = from; second < to; second++) {
        host_run(host, rig, second, second + 1);
        assert_in_range(store_file_size(rig->options.path), 1, rig->options.max_bytes);
    }
}

static void ever_new_stacks_stay_within_the_limit(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    const char *oldest_bucket = "SELECT min(from_ns) FROM slices WHERE tier = 0";
    struct host host = {1, 30, 0};
    int64_t detail_ns = 0;

    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, T0);
    run_within_limit(&host, rig, 0, 500);
    /* How much detail there is goes up and down between GC passes, so one look would not tell. */
    for (int64_t second = 500; second < 1500; second += 50) {
        run_within_limit(&host, rig, second, second + 50);
        detail_ns += AT(second + 50) - shell_number(path, oldest_bucket);
    }
    rig_advance(rig, AT(1500));
    assert_int_equal(rig_status(rig).write_errors, 0);
    assert_int_equal(rig_status(rig).dropped_records, 0);
    /* Detail went first, and totals are exact in what is left. */
    int64_t oldest_ns = read_info(path).oldest_ns;

    assert_in_range(detail_ns / 20 / NS_PER_SECOND, 400, 900);
    assert_true(oldest_ns < shell_number(path, oldest_bucket) - 2 * NS_PER_MINUTE);
    assert_store_has(&host, path, (oldest_ns - T0) / NS_PER_SECOND, 1500);
}

/* Processes are never merged, so their minutes and hours are as large as their buckets. */
static void short_processes_never_crowd_out_samples(void **state)
{
    enum {
        SECONDS = 900,
        EACH_SECOND = 60
    };
    struct rig *rig = *state;
    const char *path = rig->options.path;
    uint32_t process = 100;

    rig->options.max_bytes = STORE_MIN_BYTES;
    rig->options.bucket_ns = NS_PER_SECOND;
    rig_open(rig, T0);
    for (int second = 0; second < SECONDS; second++) {
        for (int i = 0; i < EACH_SECOND; i++, process++) {
            struct store_activity activity = {{process, process, "main"},
                                              AT(second),
                                              AT(second + 1),
                                              .counters.on_cpu_ns = PERIOD_NS};

            rig_tick(rig, process, AT(second), "main;work");
            store_writer_activity(rig->writer, &activity);
            store_writer_process(rig->writer, process,
                                 &(struct store_process){
                                     .pid = process, .name = "true", .exited_ns = AT(second + 1)});
        }
        rig_advance(rig, AT(second + 1));
        assert_in_range(store_file_size(path), 1, STORE_MIN_BYTES);
    }
    assert_int_equal(rig_status(rig).write_errors, 0);
    int64_t oldest_ns = read_info(path).oldest_ns;

    assert_in_range(oldest_ns, AT(1), AT(SECONDS - 120));
    assert_int_equal(read_totals(path, oldest_ns, AT(SECONDS), "").counts[KIND_CPU],
                     (AT(SECONDS) - oldest_ns) / NS_PER_SECOND * EACH_SECOND);
}

static void a_burst_that_could_never_fit_keeps_its_totals(void **state)
{
    struct rig *rig = *state;
    struct host burst = {1, 15000, 0};
    struct host host = {5, 3, 3};

    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, T0);
    host_record(&burst, rig, 0);
    run_within_limit(&host, rig, 1, 100);
    assert_int_equal(rig_status(rig).write_errors, 0);
    assert_int_equal(rig_status(rig).dropped_records, 0);
    assert_int_equal(read_totals(rig->options.path, T0, AT(1), "").counts[KIND_CPU],
                     host_totals(&burst, 0, 1).counts[KIND_CPU]);
    assert_store_has(&host, rig->options.path, 70, 100);
}

static void a_corrupt_store_counts_until_it_is_moved_away(void **state)
{
    struct rig *rig = *state;
    g_autofree char *aside = g_strconcat(rig->options.path, ".corrupt-2", NULL);
    const uint64_t max_bytes = rig->options.max_bytes = 16 << 20;

    assert_true(g_file_set_contents(aside, "", 0, NULL));
    assert_int_equal(truncate(aside, 10 << 20), 0);
    rig_open(rig, T0);
    assert_int_equal(rig_status(rig).limit_bytes, 6 << 20);
    assert_int_equal(truncate(aside, 20 << 20), 0);
    rig_advance(rig, AT(1));
    assert_int_equal(rig_status(rig).limit_bytes, STORE_MIN_BYTES);
    assert_int_equal(unlink(aside), 0);
    rig_advance(rig, AT(2));
    assert_int_equal(rig_status(rig).limit_bytes, max_bytes);
}

static void a_pinned_wal_makes_a_counted_gap(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct host host = {4, 20, 5};
    sqlite3 *outsider;

    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, T0);
    run_within_limit(&host, rig, 0, 20);
    sqlite3_open(path, &outsider);
    assert_int_equal(sqlite3_exec(outsider, "BEGIN; SELECT * FROM store", NULL, NULL, NULL), 0);
    run_within_limit(&host, rig, 20, 600);
    assert_non_null(strstr(rig_status(rig).problem, "keeps a transaction open"));
    assert_store_has(&host, path, 0, 30);
    sqlite3_close(outsider);
    run_within_limit(&host, rig, 600, 660);
    assert_string_equal(rig_status(rig).problem, "");
    assert_store_has(&host, path, 610, 660);
    g_autofree char *gaps = read_gaps(path, T0, AT(660));
    g_autofree char *pattern = g_strdup_printf(
        "write_failed *-601, store_dropped %" G_GUINT64_FORMAT, rig_status(rig).dropped_records);

    if (!g_pattern_match_simple(pattern, gaps))
        fail_msg("%s is not %s", gaps, pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(ever_new_stacks_stay_within_the_limit),
        RIG_TEST(short_processes_never_crowd_out_samples),
        RIG_TEST(a_burst_that_could_never_fit_keeps_its_totals),
        RIG_TEST(a_corrupt_store_counts_until_it_is_moved_away),
        RIG_TEST(a_pinned_wal_makes_a_counted_gap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
