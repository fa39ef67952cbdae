/* Makes roll-ups, and expires old days. Every step can be repeated: a roll-up replaces the one
 * before it, and counts only once its row in `rollups` says that it holds all the batches. */
#include "base/clock.h"
#include "store/fleet/sums.h"

#define WHO_SQL                                                                                    \
    "labels, comm, role, exe, unit, container_name, namespace, workload, service, thread"
#define SAMPLE_KEYS_SQL WHO_SQL ", kind, state, reason, purpose, object"
#define COUNTER_KEYS_SQL WHO_SQL ", host, pod, cgroup, container, runtime, note, version"
#define WHO_HASH_SQL                                                                               \
    "arrayStringConcat(labels, '\\n'), comm, role, exe, unit, container_name, namespace, "         \
    "workload, thread"
#define SPILL_SQL " SETTINGS max_bytes_before_external_group_by = 1000000000"
#define DAY_SQL "toYYYYMMDD(toDateTime(%" G_GINT64_FORMAT "))"

/* Most batches of a period have come this long after its end. */
#define SETTLED_NS NS_PER_MINUTE

static void roll_samples(struct fleet *fleet, int64_t start, const char *times)
{
    fleet_run(fleet,
              "INSERT INTO sample_rollups (time, duration_ns, " SAMPLE_KEYS_SQL ", stack, count, "
              "amount, step, origin) SELECT toDateTime(%" G_GINT64_FORMAT
              "), toUInt64(%d * 1e9), " SAMPLE_KEYS_SQL ", stack, sum(count), sum(amount), "
              "toUInt64(sum(toFloat64(amount) * step) / greatest(sum(amount), 1)), "
              "cityHash64(" WHO_HASH_SQL ", state, reason, purpose, object) FROM samples FINAL "
              "WHERE %s AND kind != 'inuse' GROUP BY " SAMPLE_KEYS_SQL ", stack" SPILL_SQL,
              start, FLEET_PERIOD_SECONDS, times);
}

static void roll_counters(struct fleet *fleet, int64_t start, const char *times)
{
    const struct column *columns = series_table[SERIES_COUNTERS].columns;
    g_autoptr(GString) names = g_string_new(NULL), sums = g_string_new(NULL);

    for (unsigned cell = CELL_OWN; cell < ROW_CELLS; cell++) {
        if (columns[cell].role != ROLE_SUM)
            continue;
        g_string_append_printf(names, ", %s", columns[cell].name);
        g_string_append_printf(sums, ", sum(%s)", columns[cell].name);
    }
    /* Several rows of a pod may be in one batch, whose length counts once. So each lists its
     * batches. */
    fleet_run(fleet,
              "INSERT INTO counter_rollups (time, duration_ns, " COUNTER_KEYS_SQL "%s, "
              "latency_max_ns, latency, lives, origin) SELECT toDateTime(%" G_GINT64_FORMAT
              "), toUInt64(%d * 1e9), " COUNTER_KEYS_SQL "%s, max(latency_max_ns), "
              "sumForEach(latency), "
              "groupUniqArray(toUInt64(time) * 4294967296 + intDiv(lived_ns, 1000)), "
              "cityHash64(" WHO_HASH_SQL ", pod, cgroup, container, runtime, note, version) "
              "FROM counters FINAL WHERE %s GROUP BY " COUNTER_KEYS_SQL SPILL_SQL,
              names->str, start, FLEET_PERIOD_SECONDS, sums->str, times);
}

/* The batches are counted first, so one that comes meanwhile leaves the roll-up out of date. */
static void roll_periods(struct fleet *fleet, struct fleet_upkeep *upkeep)
{
    g_auto(FleetRows) rows = fleet_ask(
        fleet,
        "SELECT start, sum(pushed) FROM (SELECT intDiv(toInt64(time), %d) * %d AS start, "
        "count() AS pushed, toUInt64(0) AS rolled, toUInt8(0) AS ended FROM batches FINAL "
        "GROUP BY start UNION ALL SELECT toInt64(time) AS start, toUInt64(0) AS pushed, "
        "batches AS rolled, is_final AS ended FROM rollups FINAL) "
        "WHERE start <= %" G_GINT64_FORMAT " GROUP BY start "
        "HAVING sum(pushed) > sum(rolled) AND max(ended) = 0 ORDER BY start",
        FLEET_PERIOD_SECONDS, FLEET_PERIOD_SECONDS,
        (upkeep->now_ns - SETTLED_NS) / NS_PER_SECOND - FLEET_PERIOD_SECONDS);

    while (fleet_next(&rows)) {
        int64_t start = fleet_integer(&rows) & INT32_MAX;
        int64_t batches = fleet_integer(&rows);
        g_autofree char *times =
            sums_write_times(start * NS_PER_SECOND, (start + FLEET_PERIOD_SECONDS) * NS_PER_SECOND);

        roll_samples(fleet, start, times);
        roll_counters(fleet, start, times);
        fleet_run(fleet,
                  "INSERT INTO rollups SELECT toDateTime(%" G_GINT64_FORMAT
                  "), toUInt64(%" G_GINT64_FORMAT "), toUInt8(0)",
                  start, batches);
        upkeep->rolled_periods++;
    }
}

static void drop_days(struct fleet *fleet, const char *table, int64_t before_ns,
                      struct fleet_upkeep *upkeep)
{
    g_auto(FleetRows) rows = fleet_ask(
        fleet,
        "SELECT DISTINCT toInt64OrZero(partition) AS day FROM system.parts WHERE active AND "
        "database = currentDatabase() AND table = '%s' AND day < " DAY_SQL,
        table, MAX(before_ns, 0) / NS_PER_SECOND);

    for (; fleet_next(&rows); upkeep->dropped_partitions++)
        fleet_run(fleet, "ALTER TABLE %s DROP PARTITION %" G_GINT64_FORMAT, table,
                  fleet_integer(&rows));
}

static void check_tables(struct fleet *fleet)
{
    g_auto(FleetRows) rows =
        fleet_ask(fleet, "SELECT name FROM system.tables WHERE database = currentDatabase() AND "
                         "name = 'samples' AND engine = 'Distributed'");

    if (fleet_next(&rows))
        sql_fail(&fleet->reader->sql, -EINVAL,
                 "these are a cluster's tables; run this for each shard, with "
                 "?database=pilotlight_shard in the URL");
}

int fleet_roll_up(const struct fleet_source *source, struct fleet_upkeep *upkeep,
                  struct error *error)
{
    static const char *const lasting[] = {"batches", "sample_rollups", "counter_rollups",
                                          "rollups"};
    int64_t detail_ns = MAX(upkeep->now_ns - MIN(upkeep->detail_ns, upkeep->retention_ns), 0);
    g_autoptr(StoreReader) reader = NULL;
    int result = fleet_reader_open(source, NULL, &reader, error);

    if (result < 0)
        return result;
    struct fleet *fleet = fleet_of(reader);

    check_tables(fleet);
    roll_periods(fleet, upkeep);
    /* From here on these periods are never rolled up again, from what little might come late. */
    fleet_run(fleet,
              "INSERT INTO rollups SELECT time, batches, toUInt8(1) FROM rollups FINAL "
              "WHERE NOT is_final AND toYYYYMMDD(time) < " DAY_SQL,
              detail_ns / NS_PER_SECOND);
    drop_days(fleet, "samples", detail_ns, upkeep);
    drop_days(fleet, "counters", detail_ns, upkeep);
    for (size_t i = 0; i < G_N_ELEMENTS(lasting); i++)
        drop_days(fleet, lasting[i], upkeep->now_ns - upkeep->retention_ns, upkeep);
    return sql_status(&reader->sql, error);
}
