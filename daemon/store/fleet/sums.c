/* Chooses between batches and roll-ups for each period, and writes the query over both. */
#include "store/fleet/sums.h"

#include "base/clock.h"
#include "store/fleet/conditions.h"

#define PERIOD_NS (FLEET_PERIOD_SECONDS * NS_PER_SECOND)
/* A batch is at least one bucket, and that may be an hour. */
#define LONGEST_BATCH_NS NS_PER_HOUR
/* The time that any of some rows lived, in a batch and in a roll-up. */
#define LIVED_SQL "lived_ns * part"
#define ROLLED_LIVED_SQL                                                                           \
    "arraySum(life -> life % 4294967296, groupUniqArrayArray(lives)) * max(1000 * part)"

enum {
    MAX_STRETCHES = 200
};

struct period {
    int64_t from_ns;
    bool is_fresh; /* its roll-up holds every batch */
    bool is_final;
};

/* Adjacent periods that are read from the same table. */
struct table_stretch {
    int64_t from_ns;
    int64_t to_ns;
    bool is_rolled;
};

bool sums_needs_batches(const struct selection *selection)
{
    return selection->hosts->len || selection->pods->len || selection->pids->len ||
           selection->process || selection->cgroups->len || selection->containers->len;
}

struct sums sums_new(const struct selection *selection, bool of_counters)
{
    struct sums sums = {
        .of_counters = of_counters,
        .needs_batches = of_counters ? selection->pids->len || selection->process
                                     : sums_needs_batches(selection),
        .from_ns = selection->from_ns,
        .to_ns = selection->to_ns,
        .where = g_string_new(NULL),
        .inner = g_string_new(NULL),
        .outer = g_string_new(NULL),
        .keys = g_string_new(NULL),
    };

    conditions_add_hosts(sums.where, selection);
    conditions_add_processes(sums.where, selection);
    return sums;
}

void sums_clear(struct sums *sums)
{
    g_string_free(sums->where, true);
    g_string_free(sums->inner, true);
    g_string_free(sums->outer, true);
    g_string_free(sums->keys, true);
}

void sums_add_key(struct sums *sums, const char *expression)
{
    g_string_append_printf(sums->inner, ", %s AS k%u", expression, sums->key_count);
    g_string_append_printf(sums->outer, ", k%u", sums->key_count);
    g_string_append_printf(sums->keys, ", k%u", sums->key_count++);
}

void sums_add_figure(struct sums *sums, const char *function, const char *expression)
{
    unsigned number = sums->figure_count++;

    g_string_append_printf(sums->inner, ", %s(%s) AS w%u", function, expression, number);
    g_string_append_printf(sums->outer, ", %s(w%u) AS v%u", function, number, number);
}

void sums_add_total(struct sums *sums, const char *column)
{
    g_autofree char *expression = g_strconcat(column, " * part", NULL);

    sums_add_figure(sums, "sum", expression);
}

static uint32_t to_seconds(int64_t time_ns)
{
    return CLAMP(time_ns / NS_PER_SECOND, 0, INT32_MAX);
}

char *sums_write_times(int64_t from_ns, int64_t to_ns)
{
    return g_strdup_printf("(time >= toDateTime(%u) AND time < toDateTime(%u))",
                           to_seconds(from_ns), to_seconds(to_ns - 1) + 1);
}

/* It is exactly 1 for a row inside the range. */
char *sums_write_part(int64_t from_ns, int64_t to_ns)
{
    return g_strdup_printf(
        "(1 - (greatest(%" G_GINT64_FORMAT " - toInt64(time) * 1000, 0) + "
        "greatest(toInt64(time) * 1000 + intDiv(toInt64(duration_ns), 1000000) - "
        "%" G_GINT64_FORMAT ", 0)) * 1e6 / duration_ns)",
        from_ns / NS_PER_MS, to_ns / NS_PER_MS);
}

/* Appends to `periods`, unless that is NULL, those that have anything. */
static struct extent read_periods(struct fleet *fleet, int64_t from_ns, int64_t to_ns,
                                  GArray *periods)
{
    /* Unless a batch is longer than a period, it ends in the one after its own at the latest. */
    g_autofree char *times = sums_write_times(from_ns - from_ns % PERIOD_NS - PERIOD_NS, to_ns);
    g_autofree char *earlier = sums_write_times(from_ns - LONGEST_BATCH_NS, to_ns);
    g_auto(FleetRows) rows = fleet_ask(
        fleet,
        "SELECT start, sum(pushed) = sum(rolled), max(ended), max(longest), max(latest) FROM ("
        "SELECT intDiv(toInt64(time), %d) * %d AS start, count() AS pushed, toUInt64(0) AS rolled, "
        "toUInt8(0) AS ended, max(duration_ns) AS longest, max(from_ns) AS latest "
        "FROM batches FINAL WHERE %s AND (%s OR duration_ns > %d * 1e9) GROUP BY start UNION ALL "
        "SELECT toInt64(time) AS start, toUInt64(0) AS pushed, batches AS rolled, "
        "is_final AS ended, toUInt64(0) AS longest, toInt64(0) AS latest "
        "FROM rollups FINAL WHERE %s) GROUP BY start ORDER BY start",
        FLEET_PERIOD_SECONDS, FLEET_PERIOD_SECONDS, earlier, times, FLEET_PERIOD_SECONDS, times);
    struct extent extent = {0};

    while (fleet_next(&rows)) {
        int64_t seconds = fleet_integer(&rows);
        struct period period = {MIN(seconds, INT32_MAX) * NS_PER_SECOND};

        period.is_fresh = cursor_u8(&rows.cursor);
        period.is_final = cursor_u8(&rows.cursor);
        int64_t longest_ns = fleet_integer(&rows);
        int64_t latest_ns = fleet_integer(&rows);

        extent.longest_ns = CLAMP(longest_ns, extent.longest_ns, LONGEST_BATCH_NS);
        extent.last_start_ns = MAX(extent.last_start_ns, latest_ns);
        if (period.is_final)
            extent.detail_from_ns = period.from_ns + PERIOD_NS;
        if (periods)
            g_array_append_val(periods, period);
    }
    return extent;
}

struct extent sums_find_extent(struct fleet *fleet, int64_t from_ns, int64_t to_ns)
{
    return read_periods(fleet, from_ns, to_ns, NULL);
}

static bool takes_roll_up(const struct sums *sums, const struct period *period)
{
    return period->is_fresh && (!sums->step_ns || sums->step_ns >= PERIOD_NS) &&
           period->from_ns >= sums->from_ns && period->from_ns + PERIOD_NS <= sums->to_ns;
}

static GArray *plan_stretches(struct fleet *fleet, const struct sums *sums)
{
    g_autoptr(GArray) periods = g_array_new(false, false, sizeof(struct period));
    struct extent extent = read_periods(fleet, sums->from_ns, sums->to_ns, periods);
    GArray *plan = g_array_new(false, false, sizeof(struct table_stretch));

    for (guint i = 0; i < periods->len; i++) {
        const struct period *period = &g_array_index(periods, struct period, i);
        struct table_stretch *last =
            plan->len ? &g_array_index(plan, struct table_stretch, plan->len - 1) : NULL;
        struct table_stretch next = {
            period->from_ns, MIN(period->from_ns + PERIOD_NS, sums->to_ns),
            !sums->needs_batches &&
                (period->is_final || (plan->len < MAX_STRETCHES && takes_roll_up(sums, period)))};

        if (!next.is_rolled)
            next.from_ns = MAX(next.from_ns, sums->from_ns - extent.longest_ns);
        if (next.from_ns >= next.to_ns || (period->is_final && !next.is_rolled))
            continue;
        if (last && last->is_rolled == next.is_rolled)
            last->to_ns = next.to_ns;
        else
            g_array_append_val(plan, next);
    }
    return plan;
}

/* Returns NULL if the plan has nothing in that table. */
static char *write_table(const struct sums *sums, const GArray *plan, bool is_rolled)
{
    static const char *const tables[2][2] = {{"samples", "sample_rollups"},
                                             {"counters", "counter_rollups"}};
    g_autoptr(GString) times = g_string_new(NULL);
    g_autofree char *part = sums_write_part(sums->from_ns, sums->to_ns);

    for (guint i = 0; i < plan->len; i++) {
        const struct table_stretch *stretch = &g_array_index(plan, struct table_stretch, i);
        g_autofree char *one = sums_write_times(stretch->from_ns, stretch->to_ns);

        if (stretch->is_rolled == is_rolled)
            g_string_append_printf(times, "%s%s", times->len ? " OR " : "", one);
    }
    /* Without any rows, the columns still need a table. */
    if (!times->len && (is_rolled || plan->len))
        return NULL;
    g_autofree char *none = sums_write_times(sums->to_ns, sums->to_ns - NS_PER_SECOND);
    GString *sql = g_string_new(NULL);

    g_string_printf(sql, "SELECT %s FROM %s FINAL WHERE (%s)%s AND %s > 0 GROUP BY %s",
                    sums->inner->str + 2, tables[sums->of_counters][is_rolled],
                    times->len ? times->str : none, sums->where->str, part, sums->keys->str + 2);
    /* Users' text is in hexadecimal, so only our own word can match. */
    g_autofree char *factor = g_strconcat("* ", sums->is_level ? "1e0" : part, NULL);

    if (is_rolled)
        g_string_replace(sql, "max(" LIVED_SQL ")", ROLLED_LIVED_SQL, 0);
    g_string_replace(sql, "* part", factor, 0);
    return g_string_free(sql, false);
}

char *sums_write(struct fleet *fleet, const struct sums *sums)
{
    g_autoptr(GArray) plan = plan_stretches(fleet, sums);
    g_autofree char *batches = write_table(sums, plan, false);
    g_autofree char *rollups = write_table(sums, plan, true);

    return g_strdup_printf("SELECT %s FROM (%s%s%s) GROUP BY %s", sums->outer->str + 2,
                           batches ?: "", batches && rollups ? " UNION ALL " : "", rollups ?: "",
                           sums->keys->str + 2);
}

char *sums_write_instances(struct fleet *fleet, struct sums *sums, const char *member_sql)
{
    sums_add_key(sums, "host");
    sums_add_key(sums, member_sql);
    sums_add_key(sums, "time");
    sums_add_figure(sums, "max", LIVED_SQL);
    sums_add_total(sums, "on_cpu_ns");
    sums_add_total(sums, "runnable_ns");
    sums_add_total(sums, "quota_ns");
    sums_add_figure(sums, "min", "version");
    g_autofree char *select = sums_write(fleet, sums);

    return g_strdup_printf(
        "SELECT k0 AS machine, k1 AS member, sum(v0) AS lived, sum(v1) AS on_cpu, "
        "sum(v2) AS runnable, sum(v3) AS quota, min(v4) AS oldest FROM (%s) "
        "GROUP BY machine, member",
        select);
}
