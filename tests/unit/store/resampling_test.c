/* Minutes and hours give the same profile as buckets, within the error that they state. */
#include <math.h>

#include "profile/changes.h"
#include "profile/merge.h"
#include "rig.h"
#include "store/series/aggregate.h"
#include "store/upkeep/downsample.h"

enum {
    LEVELS = 12,
    MINUTES = 6,
    EACH_SECOND = 150,
    SAMPLES = MINUTES * 60 * EACH_SECOND,
};

/* One of 4^12 paths, then a leaf that has 63% of the time or, from `changed_second` on, 70%. */
static void record_paths(struct rig *rig, int changed_second)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) path = g_string_new(NULL);

    rig_open(rig, T0);
    for (int i = 0; i < SAMPLES; i++) {
        int second = i / EACH_SECOND;

        g_string_assign(path, "main");
        for (int level = 0; level < LEVELS; level++)
            g_string_append_printf(path, ";f%d_%d", level, g_rand_int_range(random, 0, 4));
        if (g_rand_double(random) < (second < changed_second ? 0.63 : 0.70))
            g_string_append(path, ";leaf");
        else
            g_string_append_printf(path, ";other%d", g_rand_int_range(random, 0, 1 + i % 300));
        rig_tick(rig, 1, AT(second), path->str);
        if ((i + 1) % EACH_SECOND == 0)
            rig_advance(rig, AT(second + 1));
    }
    store_writer_stop(rig->writer, AT(MINUTES * 60), STORE_EVENT_STOPPED);
    while (store_writer_maintain(rig->writer))
        continue;
}

static struct profile *read_tier(struct rig *rig, int from_second, int to_second, int64_t step_ns)
{
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(Selection) selection = select_range(AT(from_second), AT(to_second), "");
    struct profile *profile = profile_new();

    assert_int_equal(store_read_profile(reader,
                                        &(struct store_query){selection, step_ns, .max_rows = 1},
                                        profile, NULL),
                     0);
    return profile;
}

static struct profile *diff_of(const struct profile *now, const struct profile *base)
{
    struct profile *diff = profile_new();

    assert_int_equal(profile_merge(diff, now, MERGE_SUM, NULL), 0);
    assert_int_equal(profile_merge(diff, base, MERGE_BASELINE, NULL), 0);
    return diff;
}

static void assert_alike(const struct profile *one, const struct profile *other, double error)
{
    g_autoptr(Profile) diff = diff_of(one, other);
    g_autoptr(GArray) functions = profile_functions(diff);
    g_auto(Changes) changes = profile_changes(diff);

    assert_true(functions->len > 300);
    assert_int_equal(changes.rows->len, 0);
    for (guint i = 0; i < functions->len; i++) {
        const struct function_row *row = &g_array_index(functions, struct function_row, i);

        assert_true(fabs(row->self.weight - row->self.base) <= error * SAMPLES);
        assert_true(fabs(row->total.weight - row->total.base) <= error * SAMPLES);
    }
}

static void assert_view_has_leaf(const char *path, const char *tier, int64_t expected)
{
    g_autofree char *from = g_strdup_printf("FROM samples WHERE tier = '%s'", tier);
    g_autofree char *total = g_strconcat("SELECT sum(count) ", from, NULL);
    g_autofree char *leaf = g_strconcat(total, " AND function = 'leaf'", NULL);
    g_autofree char *deep = g_strconcat(
        total,
        " AND (SELECT path FROM stack_list l WHERE l.stack = samples.stack) "
        "GLOB 'main;f0_?;f1_?;f2_?;f3_?;f4_?;f5_?;f6_?;f7_?;f8_?;f9_?;f10_?;f11_?;[lo]*' "
        "AND stack % 16 = 0",
        NULL);
    g_autofree char *sixteenth = g_strconcat(total, " AND stack % 16 = 0", NULL);

    assert_int_equal(shell_number(path, total), SAMPLES);
    assert_in_range(shell_number(path, leaf), expected - SAMPLES / 100, expected + SAMPLES / 100);
    assert_int_equal(shell_number(path, deep), shell_number(path, sixteenth));
}

static void millions_of_paths_have_the_same_shares_in_every_tier(void **state)
{
    struct rig *rig = *state;

    record_paths(rig, 180);
    g_autoptr(Profile) buckets = read_tier(rig, 0, MINUTES * 60, 1);
    g_autoptr(Profile) minutes = read_tier(rig, 0, MINUTES * 60, NS_PER_MINUTE);
    g_autoptr(Profile) hour = read_tier(rig, 0, MINUTES * 60, 0);
    g_autoptr(GArray) functions = profile_functions(buckets);
    double minute_error = profile_quality(minutes).sampling_error;
    double hour_error = profile_quality(hour).sampling_error;

    assert_true(profile_quality(buckets).sampling_error == 0);
    assert_true(0 < minute_error && minute_error < hour_error && hour_error < 0.02);
    assert_true(profile_total(buckets).weight == SAMPLES);
    assert_true(profile_total(minutes).weight == SAMPLES && profile_total(hour).weight == SAMPLES);
    assert_alike(minutes, buckets, MIN(minute_error, 0.01));
    assert_alike(buckets, hour, hour_error);
    assert_alike(hour, minutes, hour_error);
    for (int i = 0; i < 2; i++)
        assert_view_has_leaf(rig->options.path, i ? "hour" : "minute",
                             g_array_index(functions, struct function_row, 0).self.weight);

    /* A true change is still found between two resampled minutes. */
    g_autoptr(Profile) before = read_tier(rig, 0, 180, NS_PER_MINUTE);
    g_autoptr(Profile) after = read_tier(rig, 180, 360, NS_PER_MINUTE);
    g_autoptr(Profile) diff = diff_of(after, before);
    g_auto(Changes) changes = profile_changes(diff);

    assert_true(changes.rows->len > 0);
    assert_string_equal(profile_frame(diff, changes_row(&changes, 0)->function.frame)->name,
                        "leaf");
}

enum {
    STACKS = 400,
    REASONS = 3,
    TRIALS = 300,
};

/* Waits whose counts have nothing to do with their amounts, a few of them very heavy. */
static GHashTable *uneven_waits(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    GHashTable *waits = aggregate_new();

    for (uint64_t stack = 0; stack < STACKS; stack++) {
        struct row row = {.cells = {[CELL_PROCESS] = stack < 5,
                                    [SAMPLE_STACK] = stack,
                                    [SAMPLE_REASON] = stack % REASONS}};

        row.cells[SAMPLE_COUNT] = g_rand_int_range(random, 0, stack % 2 ? 3 : 100);
        row.cells[SAMPLE_AMOUNT] = g_rand_int_range(random, 1, stack % 2 ? 1000000 : 1000);
        if (stack % 100 == 50)
            row.cells[SAMPLE_AMOUNT] = 1000000000;
        aggregate_add(waits, &series_table[SERIES_OFFCPU], &row);
    }
    return waits;
}

struct sums {
    double by_reason[REASONS][2];
    double by_parity[2][2];
    double kept_exactly; /* the amount of the heavy rows and of the quiet process */
};

static struct sums add_up(GHashTable *waits)
{
    const struct series *series = &series_table[SERIES_OFFCPU];
    g_autoptr(GArray) rows = aggregate_rows(waits, series);
    struct sums sums = {0};

    for (guint i = 0; i < rows->len; i++) {
        const uint64_t *cells = series_row_at(series, rows, i)->cells;
        bool is_kept = cells[CELL_PROCESS] || cells[SAMPLE_STACK] % 100 == 50;

        for (int value = 0; value < 2; value++) {
            sums.by_reason[cells[SAMPLE_REASON]][value] += cells[SAMPLE_COUNT + value];
            sums.by_parity[cells[SAMPLE_STACK] % 2][value] +=
                !is_kept * cells[SAMPLE_COUNT + value];
        }
        sums.kept_exactly += is_kept * cells[SAMPLE_AMOUNT];
    }
    return sums;
}

static void counts_and_amounts_are_both_exact_in_total_and_unbiased_in_part(void **state)
{
    g_autoptr(GHashTable) waits = uneven_waits();
    struct sums exact = add_up(waits);
    double means[2][2] = {0};

    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        struct downsample *downsample =
            downsample_new(waits, &series_table[SERIES_OFFCPU], 60, seed);
        g_autoptr(GHashTable) fewer = NULL;

        while (!fewer)
            fewer = downsample_step(downsample);
        downsample_free(downsample);
        struct sums sums = add_up(fewer);

        assert_in_range(g_hash_table_size(fewer), 30, 2 * 60);
        assert_memory_equal(sums.by_reason, exact.by_reason, sizeof(exact.by_reason));
        assert_true(sums.kept_exactly == exact.kept_exactly);
        for (int i = 0; i < 4; i++)
            means[i / 2][i % 2] += sums.by_parity[i / 2][i % 2] / TRIALS;
    }
    for (int value = 0; value < 2; value++)
        assert_true(fabs(means[0][value] - exact.by_parity[0][value]) <
                    0.005 * (exact.by_parity[0][value] + exact.by_parity[1][value]));
}

static void keep_sample(void *kept, const struct stored_sample *sample)
{
    *(struct stored_sample *)kept = *sample;
}

static void a_sampled_wait_keeps_its_start_and_length_beside_its_weight(void **state)
{
    struct rig *rig = *state;
    struct store_sample wait = {
        {1, 1, "main"},    .kind = KIND_OFFCPU,     .time_ns = AT(9.998),       .count = 19,
        .amount = 1 << 26, .state = STATE_SLEEPING, .wait_ns = 3456 * NS_PER_US};
    struct stored_sample read = {0};

    rig_open(rig, T0);
    rig_sample(rig, wait, "main;read");
    rig_advance(rig, AT(20));
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(Selection) selection = select_range(T0, AT(20), "kind=offcpu");

    assert_int_equal(
        store_read_samples(reader, &(struct store_query){selection}, keep_sample, &read, NULL), 0);
    assert_int_equal(read.from_ns, wait.time_ns);
    assert_int_equal(read.wait_ns, wait.wait_ns);
    assert_int_equal(read.amount, wait.amount);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(millions_of_paths_have_the_same_shares_in_every_tier),
        RIG_TEST(a_sampled_wait_keeps_its_start_and_length_beside_its_weight),
        cmocka_unit_test(counts_and_amounts_are_both_exact_in_total_and_unbiased_in_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
