/* Reads from `batches` when the selected hosts collected, which are missing, and what they lost. */
#include <math.h>

#include "base/clock.h"
#include "store/fleet/conditions.h"
#include "store/fleet/processes.h"
#include "store/fleet/words.h"

#define DEFAULT_PERIOD_NS (NS_PER_SECOND / 99)
/* A host that pushed this long before the range is expected in it. */
#define EXPECTED_NS NS_PER_HOUR
/* A batch ends, is sealed and is picked up in less than this. It is 110 s by default. */
#define IN_TIME_SQL "3 * longest + least(7 * longest, 20000000000)"
#define INTEGER "%" G_GINT64_FORMAT

enum {
    SLOTS = 1000, /* the steps of the range in which gaps and losses are placed */
    NAMED_HOSTS = 20,
    LEAST_MISSING_MS = 100
};

static const char no_pushes[] = "no pushes";

/* The conditions of `label=` that hosts have from --push-label, as opposed to samples. */
static void add_host_labels(struct fleet *fleet, GString *where, const struct selection *selection,
                            const char *times)
{
    g_auto(GStrv) keys = conditions_label_keys(selection);

    for (char **key = keys; *key; key++) {
        g_autoptr(GString) test = g_string_new(NULL);

        conditions_add_has_key(test, *key);
        g_auto(FleetRows) rows =
            fleet_ask(fleet, "SELECT batch FROM batches WHERE %s AND %s LIMIT 1", times, test->str);

        if (fleet_next(&rows))
            conditions_add_label(where, selection, *key);
    }
}

/* A SELECT of the selected instances, as sums_write_instances() gives. */
static char *write_instances(struct fleet *fleet, const struct selection *selection,
                             int64_t from_ns, const char *labels)
{
    g_auto(Sums) sums = sums_new(selection, true);

    sums.from_ns = from_ns;
    g_string_append(sums.where, labels);
    return sums_write_instances(fleet, &sums, POD_SQL);
}

/* Which hosts an answer is about. */
struct hosts {
    GString *labels; /* conditions */
    uint64_t count;  /* that ran a selected process; 0 if no process is named, or none ran */
    uint64_t pod_count;
    int64_t lived_ns;
};

static struct hosts find_hosts(struct fleet *fleet, const struct selection *selection)
{
    g_autofree char *times = sums_write_times(selection->from_ns - EXPECTED_NS, selection->to_ns);
    g_autoptr(GString) processes = g_string_new(NULL);
    struct hosts hosts = {g_string_new(NULL)};

    add_host_labels(fleet, hosts.labels, selection, times);
    conditions_add_processes(processes, selection);
    if (!processes->len)
        return hosts;
    g_autofree char *select =
        write_instances(fleet, selection, selection->from_ns, hosts.labels->str);
    g_auto(FleetRows) rows = fleet_ask(
        fleet, "SELECT uniqExact(machine), countIf(member != ''), sum(lived) FROM (%s)", select);

    if (fleet_next(&rows)) {
        hosts.count = fleet_integer(&rows);
        hosts.pod_count = fleet_integer(&rows);
        hosts.lived_ns = llround(fleet_number(&rows));
    }
    return hosts;
}

/* The condition on the batches since `from_ns` of the hosts that ran a selected process since then.
 * If none did, all hosts count, so that the answer is empty rather than uncollected. */
static char *write_batches(struct fleet *fleet, const struct selection *selection, int64_t from_ns)
{
    struct hosts hosts = find_hosts(fleet, selection);
    g_autoptr(GString) labels = hosts.labels;
    struct extent extent = sums_find_extent(fleet, selection->from_ns, selection->to_ns);
    g_autofree char *times = sums_write_times(from_ns - extent.longest_ns, selection->to_ns);
    GString *sql = g_string_append(g_string_new(times), labels->str);

    conditions_add_hosts(sql, selection);
    if (hosts.count) {
        g_auto(Sums) sums = sums_new(selection, true);

        sums.from_ns = from_ns;
        sums_add_key(&sums, "host");
        g_autofree char *select = sums_write(fleet, &sums);

        g_string_append_printf(sql, " AND host GLOBAL IN (%s)", select);
    }
    return g_string_free(sql, false);
}

/* A SELECT of each expected host. Time before its first batch is not missing, and time after its
 * last only once the next is overdue. */
static char *write_hosts(struct fleet *fleet, const struct selection *selection)
{
    int64_t since_ns = MAX(selection->from_ns - EXPECTED_NS, 0);
    int64_t end_ns = MIN(selection->to_ns, selection->now_ns);
    g_autofree char *batches = write_batches(
        fleet, selection, since_ns - since_ns % (FLEET_PERIOD_SECONDS * NS_PER_SECOND));

    return g_strdup_printf(
        "SELECT host, covered, period, oldest, last, " INTEGER " - last < " IN_TIME_SQL
        " AS is_live, if(is_live, least(last, toInt64(" INTEGER ")), toInt64(" INTEGER ")) - "
        "greatest(first, toInt64(" INTEGER ")) - covered AS missing, "
        "if(last < " INTEGER " AND NOT is_live OR cause = '', '%s', cause) AS why FROM ("
        "SELECT host, min(from_ns) AS first, max(from_ns + toInt64(duration_ns)) AS last, "
        "sum(greatest(least(from_ns + toInt64(duration_ns), toInt64(" INTEGER ")) - "
        "greatest(from_ns, toInt64(" INTEGER ")), 0)) AS covered, "
        "toInt64(max(duration_ns)) AS longest, min(period_ns) AS period, "
        "argMax(version, from_ns) AS oldest, "
        "argMaxIf(gap, from_ns, gap != '' AND from_ns > " INTEGER ") AS cause "
        "FROM batches FINAL WHERE %s GROUP BY host)",
        selection->now_ns, end_ns, end_ns, selection->from_ns, end_ns, no_pushes, selection->to_ns,
        selection->from_ns, selection->from_ns, batches);
}

static void name_missing(struct fleet *fleet, const char *hosts, GArray *missing)
{
    g_auto(FleetRows) rows = fleet_ask(fleet,
                                       "SELECT host, why, missing FROM (%s) WHERE missing > %d * "
                                       "1e6 ORDER BY missing DESC, host LIMIT %d",
                                       hosts, LEAST_MISSING_MS, NAMED_HOSTS);

    while (fleet_next(&rows)) {
        struct store_missing_host host = {fleet_text(&rows)};

        host.reason = fleet_text(&rows);
        host.missing_ns = fleet_integer(&rows);
        g_array_append_val(missing, host);
    }
}

/* Returns the time up to which every host that still pushes has done so, or 0 if none does. */
static int64_t count_hosts(struct fleet *fleet, const struct selection *selection,
                           struct store_coverage *coverage)
{
    g_autofree char *hosts = write_hosts(fleet, selection);
    g_auto(FleetRows) rows =
        fleet_ask(fleet,
                  "SELECT countIf(covered > 0), countIf(missing > %d * 1e6), "
                  "countIf(covered > 0 AND oldest < %d), sum(toFloat64(covered)), "
                  "minIf(period, covered > 0), minIf(last, is_live) FROM (%s)",
                  LEAST_MISSING_MS, FLEET_VERSION, hosts);

    if (!fleet_next(&rows))
        return 0;
    coverage->hosts.count = fleet_integer(&rows);
    coverage->hosts.missing_count = fleet_integer(&rows);
    coverage->hosts.outdated_count = fleet_integer(&rows);
    coverage->covered_ns = llround(fleet_number(&rows));
    coverage->period_ns = fleet_integer(&rows);
    if (coverage->hosts.missing_count)
        name_missing(fleet, hosts, coverage->hosts.missing);
    return fleet_integer(&rows);
}

static int64_t slot_ns(const struct selection *selection)
{
    return MAX(selection->to_ns / SLOTS - selection->from_ns / SLOTS, 1);
}

static void add_gap(GArray *gaps, struct store_gap gap)
{
    if (gap.to_ns > gap.from_ns + NS_PER_MS)
        g_array_append_val(gaps, gap);
}

/* A gap is a time for which no selected host has pushed. */
static void find_spans(struct fleet *fleet, const struct selection *selection, int64_t pushed_ns,
                       struct store_coverage *coverage)
{
    g_autofree char *batches = write_batches(fleet, selection, selection->from_ns);
    g_auto(FleetRows) rows =
        fleet_ask(fleet,
                  "SELECT min(from_ns) AS first, max(from_ns + toInt64(duration_ns)), "
                  "argMin(gap, from_ns) FROM batches WHERE %s GROUP BY intDiv(from_ns, " INTEGER
                  ") ORDER BY first",
                  batches, slot_ns(selection));
    int64_t end_ns = MIN(selection->to_ns, selection->now_ns);
    int64_t until_ns = selection->from_ns;
    GArray *covered = coverage->covered;

    while (fleet_next(&rows)) {
        int64_t from_ns = fleet_integer(&rows);
        int64_t to_ns = fleet_integer(&rows);
        const char *reason = fleet_text(&rows);
        struct store_span span = {MAX(from_ns, until_ns), MIN(to_ns, selection->to_ns)};

        if (span.from_ns >= span.to_ns)
            continue;
        add_gap(coverage->gaps,
                (struct store_gap){until_ns, from_ns, *reason ? reason : no_pushes});
        if (covered->len && from_ns <= until_ns)
            g_array_index(covered, struct store_span, covered->len - 1).to_ns = span.to_ns;
        else
            g_array_append_val(covered, span);
        until_ns = span.to_ns;
    }
    add_gap(coverage->gaps,
            pushed_ns ? (struct store_gap){MAX(pushed_ns, selection->from_ns), end_ns, "behind"}
                      : (struct store_gap){until_ns, end_ns, no_pushes});
}

static bool names_instances(const struct selection *selection)
{
    return selection->services->len || selection->workloads->len || selection->pods->len;
}

void fleet_read_coverage(struct stand_in *self, const struct store_query *query,
                         struct store_coverage *coverage)
{
    struct fleet *fleet = (struct fleet *)self;
    struct selection selection = *query->selection;
    struct extent extent = sums_find_extent(fleet, selection.from_ns, selection.to_ns);
    bool has_expired = extent.detail_from_ns > selection.from_ns;

    coverage->resolution_ns =
        has_expired ? FLEET_PERIOD_SECONDS * NS_PER_SECOND : MAX(extent.longest_ns, NS_PER_MS);
    coverage->hosts.missing = reader_new_array(fleet->reader, sizeof(struct store_missing_host));
    coverage->period_ns = DEFAULT_PERIOD_NS;
    if (has_expired && query->sources != STORE_FROM_COUNTERS &&
        (sums_needs_batches(&selection) || processes_need_batches(fleet) ||
         kind_is_level(selection.kind))) {
        int64_t from_ns = MIN(extent.detail_from_ns, selection.to_ns);

        add_gap(coverage->gaps, (struct store_gap){selection.from_ns, from_ns, "detail expired"});
        selection.from_ns = from_ns;
    }
    if (selection.from_ns >= selection.to_ns)
        return;
    int64_t pushed_ns = count_hosts(fleet, &selection, coverage);
    struct hosts hosts = find_hosts(fleet, &selection);

    g_string_free(hosts.labels, true);
    coverage->hosts.count = hosts.count ?: coverage->hosts.count;
    coverage->period_ns = coverage->period_ns ?: DEFAULT_PERIOD_NS;
    /* So one pod compares with many, however they are spread over hosts. */
    if (hosts.count && names_instances(&selection)) {
        coverage->covered_ns = hosts.lived_ns;
        coverage->hosts.pod_count = hosts.pod_count;
    }
    find_spans(fleet, &selection, pushed_ns, coverage);
}

void fleet_scan_losses(struct fleet *fleet, const struct selection *selection,
                       const struct scan *scan)
{
    g_autofree char *batches = write_batches(fleet, selection, selection->from_ns);
    g_autofree char *part = sums_write_part(selection->from_ns, selection->to_ns);
    g_auto(FleetRows) rows = fleet_ask(
        fleet,
        "SELECT name, min(from_ns), max(from_ns + toInt64(duration_ns)), sum(gone * part), "
        "sum(stayed * part) FROM (SELECT from_ns, duration_ns, loss_names, lost, kept, %s AS part "
        "FROM batches FINAL WHERE %s) ARRAY JOIN loss_names AS name, lost AS gone, kept AS stayed "
        "WHERE part > 0 GROUP BY name, if(gone > 0, intDiv(from_ns, " INTEGER "), 0)",
        part, batches, slot_ns(selection));

    while (fleet_next(&rows)) {
        struct row row = {.cells[CELL_NAME] = fleet_name(&rows)};
        int64_t from_ns = fleet_integer(&rows);
        int64_t to_ns = fleet_integer(&rows);

        row.from_ns = CLAMP(from_ns, selection->from_ns, selection->to_ns - 1);
        row.to_ns = CLAMP(to_ns, row.from_ns, selection->to_ns);
        row.cells[LOSS_LOST] = (uint64_t)ceil(fleet_number(&rows));
        row.cells[LOSS_KEPT] = llround(fleet_number(&rows));
        scan->visit(scan->context, &row);
    }
}

void fleet_read_info(struct stand_in *self, struct store_info *info)
{
    struct fleet *fleet = (struct fleet *)self;
    int64_t now_ns = clock_unix_ns() / NS_PER_SECOND * NS_PER_SECOND;
    g_autofree char *times = sums_write_times(now_ns - EXPECTED_NS, now_ns + EXPECTED_NS);
    g_auto(FleetRows) all =
        fleet_ask(fleet, "SELECT min(from_ns), max(from_ns + toInt64(duration_ns)) FROM batches");
    g_auto(FleetRows) live =
        fleet_ask(fleet,
                  "SELECT min(last) FROM (SELECT max(from_ns + toInt64(duration_ns)) AS last, "
                  "toInt64(max(duration_ns)) AS longest FROM batches WHERE %s GROUP BY host) "
                  "WHERE " INTEGER " - last < " IN_TIME_SQL,
                  times, now_ns);

    if (fleet_next(&all)) {
        info->oldest_ns = fleet_integer(&all);
        info->newest_ns = fleet_integer(&all);
    }
    info->watermark_ns = (fleet_next(&live) ? fleet_integer(&live) : 0) ?: info->newest_ns;
}
