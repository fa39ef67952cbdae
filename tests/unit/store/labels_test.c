/* Labels and levels in every tier, in snapshots, in SQL and through garbage collection. */
#include "base/cleanup.h"
#include "rig.h"
#include "store/write/label_interner.h"

/* `text` is `key=value,…`. */
static struct label_set *labels_of(const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, "=,", -1);
    struct label labels[4];
    size_t count = 0;

    for (; words[2 * count]; count++)
        labels[count] = (struct label){words[2 * count], words[2 * count + 1]};
    return label_set_new(labels, count);
}

static void tick(struct rig *rig, int64_t time_ns, const char *labels, uint64_t count)
{
    g_autofree struct label_set *set = labels_of(labels);

    rig_sample(rig,
               (struct store_sample){{1, 101, "main"},
                                     .time_ns = time_ns,
                                     .count = count,
                                     .amount = count * PERIOD_NS,
                                     .labels = set},
               "f");
}

/* Takes a snapshot, and returns its path for g_free(). */
static char *snapshot_of(struct rig *rig, int64_t from_ns, int64_t to_ns)
{
    char *path = rig_path(rig, "snapshot.db");
    g_autoptr(Selection) selection = select_range(from_ns, to_ns, "");
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    g_autoptr(FILE) out = fopen(path, "we");

    assert_int_equal(store_write_snapshot(reader, selection, out, 0, NULL), 0);
    return path;
}

static void assert_sql(const char *path, const char *statement, const char *expected)
{
    g_autofree char *text = shell_text(path, statement);

    assert_string_equal(g_strchomp(text), expected);
}

/* Leaves only the tiers from `tier` up, as expiry does in time. */
static void drop_detail(struct rig *rig, int tier)
{
    g_autofree char *statement =
        g_strdup_printf("UPDATE slices SET detail_ns = to_ns WHERE tier = %d", tier);
    sqlite3 *db = NULL;

    rig_close(rig);
    assert_int_equal(sqlite3_open(rig->options.path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, statement, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void add_amount(void *sum, const struct stored_sample *sample)
{
    *(uint64_t *)sum += sample->amount;
}

static uint64_t total_of(const char *path, int64_t from_ns, int64_t to_ns, const char *parameters,
                         enum sample_kind kind)
{
    g_autoptr(Selection) selection = select_range(from_ns, to_ns, parameters);
    g_autoptr(StoreReader) reader = open_reader(path);
    uint64_t sum = 0;

    assert_int_equal(store_read_totals(reader, &(struct store_query){selection}, 1U << kind,
                                       add_amount, &sum, NULL),
                     0);
    return sum;
}

static void labels_select_and_split_in_every_tier(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    const char *split = "web;/a;f 3\nweb;/b;f 4\nweb;[no route];f 8";

    rig_open(rig, T0);
    tick(rig, AT(1), "route=/a,trace_id=1", 1);
    tick(rig, AT(12), "route=/a,trace_id=2", 2);
    tick(rig, AT(13), "route=/b,user=\"é\"", 4);
    tick(rig, AT(14), "", 8);
    rig_advance(rig, AT(3700));
    for (int64_t *end = (int64_t[]){AT(15), AT(60), AT(3600), 0}; *end; end++) {
        g_autofree char *snapshot = snapshot_of(rig, T0, *end);

        assert_folded(path, T0, *end, "", "web;f 15");
        assert_folded(path, T0, *end, "group=label:route", split);
        assert_folded(snapshot, T0, *end, "group=label:route", split);
        assert_folded(path, T0, *end, "label=user=\"é\"", "web;f 4");
        assert_folded(path, T0, *end, "label=route=/a&label=trace_id=2", "web;f 2");
        assert_int_equal(total_of(path, T0, *end, "label=route=/a", KIND_CPU), 3 * PERIOD_NS);
        assert_int_equal(total_of(path, T0, *end, "", KIND_CPU), 15 * PERIOD_NS);
    }
    assert_sql(path,
               "SELECT group_concat(labels || count) FROM labelled_samples WHERE tier = 'hour' AND "
               "labels ->> 'route' = '/a'",
               "{\"route\":\"/a\"}3");
    assert_sql(path, "SELECT sum(count) FROM samples WHERE tier = 'hour'", "15");
    drop_detail(rig, 2);
    assert_folded(path, T0, AT(3600), "group=label:route", split);
    assert_folded(path, T0, AT(3600), "group=label:trace_id", "web;[no trace_id];f 15");
}

static void a_numeric_label_keeps_its_unit(void **state)
{
    struct rig *rig = *state;
    g_autofree struct label_set *set = label_set_new(&(struct label){"size", "-512", "bytes"}, 1);
    g_autoptr(Selection) selection = select_range(T0, AT(60), "label=size=-512");
    g_autoptr(Profile) profile = profile_new();

    rig_open(rig, T0);
    rig_sample(
        rig,
        (struct store_sample){
            {1, 101, "main"}, .time_ns = AT(1), .count = 1, .amount = PERIOD_NS, .labels = set},
        "f");
    rig_advance(rig, AT(100));
    g_autoptr(StoreReader) reader = open_reader(rig->options.path);
    assert_int_equal(store_read_profile(reader, &(struct store_query){selection}, profile, NULL),
                     0);
    assert_int_equal(profile_part_count(profile), 1);
    assert_int_equal(profile_labels(profile, profile_part(profile, 0).labels)->identity,
                     set->identity);
}

static void values_past_the_cap_are_other_and_counted_until_the_next_hour(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    rig_open(rig, T0);
    for (unsigned i = 0; i < STORE_LABEL_LIMITS.values_per_key + 70; i++) {
        g_autofree char *labels = g_strdup_printf("user=%u", i);
        tick(rig, AT(1), labels, 1);
    }
    rig_advance(rig, AT(3700));
    tick(rig, AT(3701), "user=new", 1);
    rig_advance(rig, AT(3800));
    assert_folded(path, T0, AT(3800), "label=user=[other]", "web;f 70");
    assert_folded(path, T0, AT(3800), "label=user=0&label=user=new", "web;f 2");
    assert_sql(path, "SELECT lost FROM losses WHERE tier = 'hour' AND name = 'labels_capped'",
               "70");
}

static void garbage_collection_frees_only_the_labels_that_nothing_uses(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    g_autofree struct label_set *ended = labels_of("peer=ended");
    g_autofree struct label_set *open = labels_of("peer=open");

    rig->options.retention_ns = 20 * NS_PER_MINUTE;
    rig_open(rig, T0);
    tick(rig, AT(1), "route=/old,trace_id=old", 1);
    rig_wait(
        rig,
        (struct store_wait){{1, 7, "io"}, .start_ns = T0, .state = STATE_SLEEPING, .labels = ended},
        "read");
    rig_wait(
        rig,
        (struct store_wait){{1, 8, "io"}, .start_ns = T0, .state = STATE_SLEEPING, .labels = open},
        "read");
    for (int minute = 1; minute <= 60; minute++) {
        if (minute == 50)
            tick(rig, AT(2950), "route=/new", 1);
        if (minute == 51)
            store_writer_wait_end(rig->writer, &(struct store_thread){1, 7}, STORE_WAIT_STACK,
                                  AT(3001));
        rig_advance(rig, AT(60 * minute));
    }
    assert_sql(path, "SELECT count(*) FROM names WHERE text LIKE '{%old%'", "0");
    assert_folded(path, AT(2940), AT(3000), "group=label:route", "web;/new;f 1");
    assert_folded(path, AT(2940), AT(3060), "kind=offcpu&group=label:peer",
                  "web;ended;read 61000000\nweb;open;read 120000000");
    assert_sql(path,
               "SELECT sum(amount) FROM labelled_samples WHERE labels ->> 'peer' = 'open' AND "
               "from_ns = 1800002940000000000",
               "60000000000");
}

static void read_level(struct rig *rig, uint64_t process, int64_t time_ns, const char *stack,
                       uint64_t bytes)
{
    rig_sample(rig,
               (struct store_sample){{process, 100 + process, "main"},
                                     .kind = KIND_INUSE,
                                     .time_ns = time_ns,
                                     .count = bytes > 0,
                                     .amount = bytes},
               stack);
}

static void assert_level(const char *path, int64_t from_ns, int64_t to_ns, uint64_t bytes)
{
    g_autoptr(Selection) selection = select_range(from_ns, to_ns, "kind=inuse");
    g_autoptr(StoreReader) reader = open_reader(path);
    g_autoptr(Profile) profile = profile_new();

    assert_int_equal(store_read_profile(reader, &(struct store_query){selection}, profile, NULL),
                     0);
    assert_int_equal((uint64_t)profile_total(profile).weight, bytes);
    assert_int_equal(total_of(path, from_ns, to_ns, "", KIND_INUSE), bytes);
}

/* Every 25 s `web` reads `second` bytes in one stack and, until second 100, 5000 in another. `db`
 * reads 100000 until second 3550, when it falls to nothing. Neither reads after second 7200. */
static void record_levels(struct rig *rig)
{
    rig_open(rig, T0);
    for (int second = 25; second <= 7200; second += 25) {
        read_level(rig, 1, AT(second), "leak", second);
        if (second <= 100)
            read_level(rig, 1, AT(second), "cache", 5000);
        if (second <= 3550)
            read_level(rig, 2, AT(second + 1), "pool", second < 3550 ? 100000 : 0);
        rig_advance(rig, AT(second));
    }
    rig_advance(rig, AT(7400));
}

static void a_level_is_its_last_reading_whatever_the_range(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    record_levels(rig);
    assert_level(path, T0, AT(25), 0);
    assert_level(path, T0, AT(26), 5025);
    assert_level(path, T0, AT(110), 105100);
    assert_level(path, AT(122), AT(123), 105100); /* no reading is in this range, or its minute */
    assert_level(path, T0, AT(130), 100125);
    assert_level(path, T0, AT(3555), 3550);
    assert_level(path, T0, AT(7250), 7200);
    assert_level(path, T0, AT(7261), 0);

    g_autofree char *snapshot = snapshot_of(rig, AT(122), AT(135));
    assert_level(snapshot, T0, AT(123), 105100);
    assert_level(snapshot, T0, FOREVER, 100125);
}

static void a_level_is_never_summed_or_prorated_in_minutes_and_hours(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;

    record_levels(rig);
    assert_sql(path,
               "SELECT group_concat(bytes) FROM (SELECT sum(amount) AS bytes FROM levels WHERE "
               "tier = 'hour' GROUP BY from_ns)",
               "3575,7175");
    drop_detail(rig, 1);
    assert_level(path, T0, AT(120), 105100);
    assert_level(path, T0, AT(1800), 101775);
    assert_level(path, AT(1750), AT(1760), 101775);
    drop_detail(rig, 2);
    assert_level(path, T0, AT(3600), 3575);
    assert_level(path, T0, AT(7200), 7175);
    assert_level(path, AT(4000), AT(4001), 7175);

    g_autofree char *snapshot = snapshot_of(rig, AT(1000), AT(5000));
    assert_level(snapshot, T0, AT(3600), 3575);
    assert_level(snapshot, T0, FOREVER, 7175);
}

static void a_level_outlives_a_process_that_was_killed(void **state)
{
    struct rig *rig = *state;
    const char *path = rig->options.path;
    struct store_process killed = {.pid = 1, .name = "web", .started_ns = T0};

    rig_open(rig, T0);
    for (int second = 25; second <= 7200; second += 25) {
        if (second <= 1000) {
            read_level(rig, 1, AT(second), "leak", second);
            store_writer_memory(rig->writer, 1, AT(second), &(struct store_memory){{second}});
        }
        if (second == 1000) {
            killed.exited_ns = AT(1001);
            killed.oom_killed = true;
            store_writer_process(rig->writer, 1, &killed);
        }
        read_level(rig, 2, AT(second), "pool", 70000);
        rig_advance(rig, AT(second));
    }
    rig_advance(rig, AT(7210));
    assert_level(path, T0, AT(1001), 71000);
    assert_level(path, T0, AT(1002), 70000); /* the host's total has only the living */
    for (int tier = 0; tier <= 2; tier++) {
        if (tier)
            drop_detail(rig, tier);
        assert_folded(path, T0, AT(7200), "kind=inuse&comm=web", "web;leak 1000");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(labels_select_and_split_in_every_tier),
        RIG_TEST(a_numeric_label_keeps_its_unit),
        RIG_TEST(values_past_the_cap_are_other_and_counted_until_the_next_hour),
        RIG_TEST(garbage_collection_frees_only_the_labels_that_nothing_uses),
        RIG_TEST(a_level_is_its_last_reading_whatever_the_range),
        RIG_TEST(a_level_outlives_a_process_that_was_killed),
        RIG_TEST(a_level_is_never_summed_or_prorated_in_minutes_and_hours),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
