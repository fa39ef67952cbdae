/* Totals survive roll-ups, resampling, expiry and steps of the clock. */
#include "host.h"

static void assert_parts_add_up(const char *path, int64_t from_ns, int64_t cut_ns, int64_t to_ns)
{
    struct totals whole = read_totals(path, from_ns, to_ns, "");
    struct totals first = read_totals(path, from_ns, cut_ns, "");
    struct totals second = read_totals(path, cut_ns, to_ns, "");

    totals_add(&first, &second);
    assert_totals_equal(&first, &whole);
}

static void totals_are_exact_in_any_range(void **state)
{
    static const int64_t bucket_seconds[] = {10, 7, 90};
    struct rig *rig = *state;

    for (uint32_t seed = 0; seed < G_N_ELEMENTS(bucket_seconds); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int64_t bucket = bucket_seconds[seed];
        int64_t edge = -(T0 / NS_PER_SECOND % bucket);
        struct host host = {seed, 2, 3, -g_rand_int_range(random, 100, 200)};
        int64_t end = seed ? 3900 : 3 * 3600 + 75;

        rig->options.bucket_ns = bucket * NS_PER_SECOND;
        rig_open(rig, AT(host.start));
        host_run(&host, rig, host.start, end);
        store_writer_flush(rig->writer, AT(end));
        assert_store_has(&host, rig->options.path, host.start, end);
        for (int i = 0; i < 8; i++) {
            int64_t first = g_rand_int_range(random, 0, end / bucket - 1);
            int64_t from = edge + bucket * first;
            int64_t to = edge + bucket * g_rand_int_range(random, first + 1, end / bucket);

            assert_store_has(&host, rig->options.path, from, to);
            assert_parts_add_up(rig->options.path, AT(from) - 1234567,
                                AT(from) + (AT(to) - AT(from)) * g_rand_double(random),
                                AT(to) + 89);
        }
        rig_close(rig);
        unlink(rig->options.path);
    }
}

static void the_views_agree_with_the_host(void **state)
{
    struct rig *rig = *state;
    struct host host = {5, 2, 2};
    struct totals expected = host_totals(&host, 0, 3600);

    rig_open(rig, T0);
    host_run(&host, rig, 0, 3600);
    rig_advance(rig, AT(3600));
    for (int hour = 0; hour <= 1; hour++) {
        const struct {
            const char *sum;
            uint64_t value;
        } checks[] = {
            {"count) FROM samples WHERE kind = 'cpu' AND", expected.counts[KIND_CPU]},
            {"amount) FROM samples WHERE kind = 'offcpu' AND", expected.amounts[KIND_OFFCPU]},
            {"amount) FROM samples WHERE kind = 'alloc' AND", expected.amounts[KIND_ALLOC]},
            {"amount) FROM samples WHERE kind = 'faults' AND", expected.amounts[KIND_FAULTS]},
            {"sleeping_ns) FROM threads WHERE", expected.counters.sleeping_ns},
            {"on_cpu_ns) FROM tenancy WHERE cpu % 2 AND", expected.cpu_ns[1]},
        };

        for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
            g_autofree char *statement = g_strdup_printf("SELECT sum(%s tier = '%s'", checks[i].sum,
                                                         hour ? "hour" : "minute");

            assert_int_equal(shell_number(rig->options.path, statement), checks[i].value);
        }
    }
    g_autofree char *row =
        shell_text(rig->options.path,
                   "SELECT time, pid, process_name, thread, path, state, reason FROM samples "
                   "JOIN stack_list USING (stack) WHERE samples.function = 'wait' LIMIT 1");

    assert_string_equal(row, "2027-01-15 08:00:00|101|web|sleeper|main;wait|sleeping|lock");
}

static void light_stacks_are_resampled_whole(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig->options.max_bytes = STORE_MIN_BYTES;
    rig_open(rig, T0);
    for (int i = 0; i < 2000; i++) {
        g_autofree char *light = g_strdup_printf("main;serve;f%d;g", i);

        rig_tick(rig, 1, AT(i / 50), light);
        rig_tick(rig, 1, AT(i / 50), "main;serve;hot");
    }
    rig_tick(rig, 2, AT(1), "main;once");
    rig_advance(rig, AT(60));
    g_autofree char *leaves = shell_text(
        path, "SELECT function, sum(count), count(*) < 1000 FROM samples GROUP BY 1 ORDER BY 1");
    g_autofree char *answer = read_folded(path, T0, FOREVER, "");

    assert_string_equal(leaves, "g|2000|1\nhot|2000|1\nonce|1|1");
    /* However long the range, so few rows are read from the buckets. */
    assert_non_null(strstr(answer, "web;main;serve;f1998;g 1\nweb;main;serve;f1999;g 1\n"));
}

static int64_t resolution_within_one_row(const char *path, int64_t to_ns)
{
    g_autoptr(StoreReader) reader = open_reader(path);
    g_autoptr(Selection) selection = select_range(T0, to_ns, "");
    struct store_coverage coverage;

    assert_int_equal(store_read_coverage(reader, &(struct store_query){selection, .max_rows = 1},
                                         &coverage, NULL),
                     0);
    return coverage.resolution_ns;
}

static void a_folded_minute_gives_way_in_a_short_range_however_many_rows_it_has(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig_open(rig, T0);
    host_run(&(struct host){1, 5, 3}, rig, 0, 60);
    rig_advance(rig, AT(60));
    shell_number(path, "UPDATE slices SET resampled = 1 WHERE tier = 1");
    assert_int_equal(resolution_within_one_row(path, AT(1800)), NS_PER_MINUTE);
    shell_number(path, "UPDATE slices SET folded = 1 WHERE tier = 1");
    assert_int_equal(resolution_within_one_row(path, AT(1800)), NS_PER_MS);
    assert_int_equal(resolution_within_one_row(path, AT(1860)), NS_PER_MINUTE);
}

static void old_history_and_its_names_expire(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct host host = {1, 4, 0};

    rig->options.retention_ns = 10 * NS_PER_MINUTE;
    rig_open(rig, T0);
    host_run(&host, rig, 0, 900);
    int64_t frames = shell_number(path, "SELECT count(*) FROM frames");

    host_run(&host, rig, 900, 3000);
    rig_advance(rig, AT(3000));
    assert_int_equal(read_info(path).oldest_ns, AT(2400));
    assert_store_has(&host, path, 2400, 3000);
    assert_in_range(shell_number(path, "SELECT count(*) FROM frames"), frames / 2, frames * 3 / 2);
    assert_in_range(shell_number(path, "SELECT count(*) FROM processes"), 300, 900);
    assert_in_range(shell_number(path, "SELECT count(*) FROM names"), 300, 900);
    assert_true(shell_number(path, "SELECT min(to_ns) FROM waits") > AT(2400));
}

static void steps_of_the_clock_overwrite_and_expire_nothing(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    const int64_t starts[] = {0, 400 * 86400, 60, -3600};
    struct totals expected = {0};

    rig->options.retention_ns = NS_PER_DAY;
    rig_open(rig, T0);
    for (uint32_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        struct host host = {i, 3, 3, starts[i]};
        struct totals run = host_totals(&host, host.start, host.start + 205);

        if (i)
            store_writer_start(rig->writer, AT(host.start), 100);
        host_run(&host, rig, host.start, host.start + 205);
        store_writer_stop(rig->writer, AT(host.start + 205), STORE_EVENT_CLOCK_STEP);
        totals_add(&expected, &run);
    }
    while (store_writer_maintain(rig->writer))
        continue;
    struct totals actual = read_totals(path, 0, FOREVER, "");

    assert_totals_equal(&actual, &expected);
    assert_gaps(path, AT(-3600), AT(300), "clock_step -3395-0, clock_step 265-300");
}

static void a_leap_that_nobody_reports_is_a_gap(void **state)
{
    struct rig *rig = *state;

    rig_open(rig, T0);
    rig_advance(rig, AT(10));
    rig_advance(rig, AT(1000000000));
    rig_advance(rig, AT(1000000010));
    assert_gaps(rig->options.path, T0, AT(1000000010), "clock_step 10-1000000000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(totals_are_exact_in_any_range),
        RIG_TEST(the_views_agree_with_the_host),
        RIG_TEST(light_stacks_are_resampled_whole),
        RIG_TEST(a_folded_minute_gives_way_in_a_short_range_however_many_rows_it_has),
        RIG_TEST(old_history_and_its_names_expire),
        RIG_TEST(steps_of_the_clock_overwrite_and_expire_nothing),
        RIG_TEST(a_leap_that_nobody_reports_is_a_gap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
