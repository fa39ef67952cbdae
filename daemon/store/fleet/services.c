/* Lists a fleet's services, and finds the instances of one that differ from their peers. */
#include "store/fleet/conditions.h"
#include "store/fleet/sums.h"
#include "store/fleet/words.h"

/* An excess is this much of an instance's time, and more than chance gives once in 30,000 times. */
#define LEAST_EXCESS "0.05"
#define LEAST_DEVIATIONS "4"
#define LEAST_NS "1e8"
#define QUEUED_SQL "runnable / (on_cpu + runnable + 1)"

enum {
    MAX_SERVICES = 20000,
    EXCESSES_EACH = 3,
    MAX_EXCESSES = 300
};

static struct fleet_load take_load(struct fleet_rows *rows)
{
    struct fleet_load load = {fleet_number(rows)};

    load.on_cpu_ns = fleet_number(rows);
    load.runnable_ns = fleet_number(rows);
    load.quota_ns = fleet_number(rows);
    return load;
}

static void take_examples(struct fleet_rows *rows, const char **examples)
{
    uint64_t count = cursor_varint(&rows->cursor);

    for (uint64_t i = 0; i < count && !rows->cursor.failed; i++) {
        const char *text = fleet_text(rows);

        if (i < FLEET_EXAMPLES)
            examples[i] = text;
    }
}

/* Counters have only the labels of --push-label. */
static struct sums select_with_labels(const struct selection *selection, bool of_counters)
{
    struct sums sums = sums_new(selection, of_counters);
    g_auto(GStrv) keys = conditions_label_keys(selection);

    for (char **key = keys; *key; key++)
        conditions_add_label(sums.where, selection, *key);
    return sums;
}

int fleet_read_services(struct store_reader *reader, const struct selection *selection,
                        GArray *services, struct error *error)
{
    g_auto(Sums) sums = select_with_labels(selection, true);
    g_autofree char *instances =
        sums_write_instances(fleet_of(reader), &sums, "(service, " POD_SQL ")");
    g_auto(FleetRows) rows = fleet_ask(
        fleet_of(reader),
        "SELECT name, uniqExact(machine), uniqExactIf(pod, pod != ''), "
        "arraySlice(arrayDistinct(groupArray(100)(machine)), 1, %d), "
        "arraySlice(arrayDistinct(groupArrayIf(100)(pod, pod != '')), 1, %d), "
        "sum(lived), sum(on_cpu) AS busy, sum(runnable), sum(quota) FROM ("
        "SELECT member.1 AS name, member.2 AS pod, machine, lived, on_cpu, runnable, quota "
        "FROM (%s) ORDER BY on_cpu DESC, machine, pod) GROUP BY name ORDER BY busy DESC, name "
        "LIMIT %d",
        FLEET_EXAMPLES, FLEET_EXAMPLES, instances, MAX_SERVICES);

    while (fleet_next(&rows)) {
        struct fleet_service service = {fleet_text(&rows)};

        service.host_count = fleet_integer(&rows);
        service.pod_count = fleet_integer(&rows);
        take_examples(&rows, service.hosts);
        take_examples(&rows, service.pods);
        service.load = take_load(&rows);
        g_array_append_val(services, service);
    }
    fleet_rows_clear(&rows);
    return sql_status(&reader->sql, error);
}

/* A SELECT of each instance's share in each function. Peers without a function have no row. */
static char *write_shares(struct fleet *fleet, const struct selection *selection,
                          const char *member)
{
    g_auto(Sums) sums = select_with_labels(selection, false);

    sums.needs_batches = true;
    g_string_append_printf(sums.where,
                           " AND version >= %d AND (kind = 'cpu' OR kind = 'offcpu' AND "
                           "purpose = 'stalled' AND state != 'runnable')",
                           FLEET_VERSION);
    sums_add_key(&sums, "host");
    sums_add_key(&sums, member);
    sums_add_key(&sums, "reason");
    sums_add_key(&sums, "function");
    sums_add_total(&sums, "amount");
    sums_add_total(&sums, "count");
    g_autofree char *select = sums_write(fleet, &sums);

    return g_strdup_printf(
        "SELECT k0, k1, why, name, weight, if(why = '', taken, events) AS draws, "
        "weight / if(why = '', running, working) AS share FROM ("
        "SELECT k0, k1, sumIf(v0, k2 = '') AS running, sum(v0) AS working, sumIf(v1, k2 = '') AS "
        "taken, sum(v1) AS events, groupArray(k2) AS whys, groupArray(k3) AS names, groupArray(v0) "
        "AS weights FROM (%s) GROUP BY k0, k1) "
        "ARRAY JOIN whys AS why, names AS name, weights AS weight",
        select);
}

static void find_excesses(struct fleet *fleet, const char *shares, uint64_t peers, GArray *excesses)
{
    /* An index past the end gives 0, which is the share of the peers that have no row. */
    g_auto(FleetRows) rows = fleet_ask(
        fleet,
        "SELECT machine, member, why, name, own, usual FROM ("
        "SELECT why, name, groupArray(k0) AS machines, groupArray(k1) AS members, "
        "groupArray(share) AS owns, groupArray(weight) AS amounts, groupArray(draws) AS counts, "
        "arrayReverseSort(groupArray(share))[%" G_GUINT64_FORMAT "] AS usual "
        "FROM (%s) GROUP BY why, name) "
        "ARRAY JOIN machines AS machine, members AS member, owns AS own, amounts AS spent, "
        "counts AS drawn WHERE own - usual >= " LEAST_EXCESS " AND spent >= " LEAST_NS " AND "
        "(own - usual) * sqrt(drawn / (own * (1 - own) + usual * (1 - usual) + 0.01)) "
        ">= " LEAST_DEVIATIONS " ORDER BY own - usual DESC LIMIT %d BY machine, member LIMIT %d",
        peers / 2 + 1, shares, EXCESSES_EACH, MAX_EXCESSES);

    while (fleet_next(&rows)) {
        struct fleet_excess excess = {fleet_text(&rows)};

        excess.pod = fleet_text(&rows);
        excess.reason = fleet_text(&rows);
        excess.function = fleet_text(&rows);
        excess.share = fleet_number(&rows);
        excess.usual = fleet_number(&rows);
        g_array_append_val(excesses, excess);
    }
}

/* Those with an excess come first, and then those whose load is furthest from the usual. */
static void list_instances(struct fleet *fleet, const char *instances, uint32_t limit,
                           struct fleet_peers *peers)
{
    g_autoptr(GString) marked = g_string_new("''");

    for (guint i = 0; i < peers->excesses->len; i++) {
        const struct fleet_excess *excess = &g_array_index(peers->excesses, struct fleet_excess, i);
        g_autofree char *both = g_strconcat(excess->host, " ", excess->pod, NULL);

        conditions_add_text(g_string_append(marked, ", "), both);
    }
    g_auto(FleetRows) rows = fleet_ask(
        fleet,
        "SELECT machine, member, lived, on_cpu, runnable, quota FROM (%s) "
        "ORDER BY has([%s], concat(machine, ' ', member)) DESC, "
        "abs(on_cpu / lived * 1e6 / %.0f - 1) + 5 * abs(" QUEUED_SQL " - %.0f / 1e6) DESC, "
        "machine, member LIMIT %u",
        instances, marked->str, peers->usual_cores * 1e6 + 1, peers->usual_queued * 1e6, limit);

    while (fleet_next(&rows)) {
        struct fleet_instance instance = {fleet_text(&rows)};

        instance.pod = fleet_text(&rows);
        instance.load = take_load(&rows);
        g_array_append_val(peers->instances, instance);
    }
}

/* Returns how many instances have enough samples, with their functions, to be compared. */
static uint64_t find_medians(struct fleet *fleet, const char *instances, struct fleet_peers *peers)
{
    g_auto(FleetRows) rows =
        fleet_ask(fleet,
                  "SELECT count(), quantile(0.5)(on_cpu / lived), quantile(0.5)(" QUEUED_SQL "), "
                  "countIf(oldest >= %d AND on_cpu >= " LEAST_NS ") FROM (%s)",
                  FLEET_VERSION, instances);

    if (!fleet_next(&rows))
        return 0;
    peers->count = fleet_integer(&rows);
    peers->usual_cores = fleet_number(&rows);
    peers->usual_queued = fleet_number(&rows);
    return fleet_integer(&rows);
}

int fleet_read_peers(struct store_reader *reader, const struct selection *selection, uint32_t limit,
                     struct fleet_peers *peers, struct error *error)
{
    struct fleet *fleet = fleet_of(reader);
    g_autoptr(GString) named = g_string_new(NULL);

    conditions_add_processes(named, selection);
    peers->are_alike = named->len > 0;
    bool by_host = !peers->are_alike || g_strcmp0(selection->by, "host") == 0;
    const char *member = by_host ? "substring(pod, 1, 0)" : POD_SQL;
    g_auto(Sums) sums = select_with_labels(selection, true);
    g_autofree char *instances = sums_write_instances(fleet, &sums, member);
    uint64_t sampled = find_medians(fleet, instances, peers);

    if (sampled > 1 && peers->are_alike) {
        g_autofree char *shares = write_shares(fleet, selection, member);

        find_excesses(fleet, shares, sampled, peers->excesses);
    }
    list_instances(fleet, instances, limit, peers);
    return sql_status(&reader->sql, error);
}
