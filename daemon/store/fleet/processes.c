/* Makes one process of all those that agree in service, name and role, and in what the selection
 * groups or splits by. */
#include "store/fleet/processes.h"

#include <xxhash.h>

#include "store/fleet/conditions.h"

#define OTHER_PLACES "[other]"

enum {
    /* Hosts or pods with frames or series of their own. It keeps answers from growing with them. */
    MAX_PLACES = 100,
    PROCESS_BYTES = 64
};

#define ABOUT(field) offsetof(struct stored_process, about.field)

static const struct place_column {
    const char *name; /* in `group` and `by` */
    const char *sql;
    size_t field;
    bool needs_batches;
} places[] = {
    {"host", "host", offsetof(struct stored_process, host), true},
    {"pod", POD_SQL, ABOUT(pod), true},
    {"container", "if(container_name = '', container, container_name)", ABOUT(container), true},
    {"cgroup", "cgroup", ABOUT(cgroup), true},
    {"namespace", "namespace", ABOUT(pod_namespace)},
    {"workload", "workload", ABOUT(workload)},
    {"unit", "unit", ABOUT(unit)},
    {"exe", "exe", ABOUT(exe)},
};

static bool is_kept_apart(const struct fleet *fleet, const struct place_column *place)
{
    const struct selection *selection = fleet->selection;
    const char *group = selection->group == GROUP_HOST  ? "host"
                        : selection->group == GROUP_POD ? "pod"
                                                        : "";

    return g_str_equal(place->name, group) ||
           g_ascii_strcasecmp(place->name, selection->by ?: "") == 0;
}

bool processes_need_batches(const struct fleet *fleet)
{
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (places[i].needs_batches && is_kept_apart(fleet, &places[i]))
            return true;
    return false;
}

/* The place's SQL, in which all but the heaviest values merge. For g_free(). */
static char *write_bounded(struct fleet *fleet, const struct place_column *place)
{
    const struct selection *selection = fleet->selection;
    g_auto(Sums) sums = sums_new(selection, false);
    g_autoptr(GString) list = g_string_new("''");
    unsigned count = 0;

    sums.needs_batches = true;
    g_string_append(sums.where, " AND kind IN (''");
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        if (stored_kinds(1U << selection->kind) & 1U << kind)
            g_string_append_printf(sums.where, ", '%s'", sample_kinds[kind].name);
    conditions_add_waits(g_string_append_c(sums.where, ')'), selection);
    sums_add_key(&sums, place->sql);
    sums_add_total(&sums, "amount");
    g_autofree char *select = sums_write(fleet, &sums);
    g_auto(FleetRows) rows =
        fleet_ask(fleet, "SELECT k0 FROM (%s) ORDER BY v0 DESC, k0 LIMIT %d", select, MAX_PLACES);

    for (; fleet_next(&rows); count++)
        conditions_add_text(g_string_append(list, ", "), fleet_text(&rows));
    if (count < MAX_PLACES)
        return g_strdup(place->sql);
    return g_strdup_printf("if(%s IN (%s), %s, '" OTHER_PLACES "')", place->sql, list->str,
                           place->sql);
}

void processes_add_keys(struct fleet *fleet, struct sums *sums)
{
    sums_add_key(sums, "service");
    sums_add_key(sums, "comm");
    sums_add_key(sums, "role");
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        if (!is_kept_apart(fleet, &places[i]))
            continue;
        g_autofree char *bounded =
            places[i].needs_batches ? write_bounded(fleet, &places[i]) : NULL;

        sums->needs_batches |= bounded && !sums->of_counters;
        sums_add_key(sums, bounded ?: places[i].sql);
    }
}

/* `hash` is that of the texts that tell it apart. */
static struct stored_process *intern(struct store_reader *reader, const struct stored_process *like,
                                     uint64_t hash)
{
    uint64_t id = hash >> 12 | 1; /* JSON's numbers hold this many bits */
    struct known_process *known = g_hash_table_lookup(reader->processes, (void *)id);

    if (known)
        return &known->process;
    known = g_new0(struct known_process, 1);
    known->process = *like;
    known->process.id = id;
    store_reader_charge(reader, PROCESS_BYTES + sizeof(*known));
    g_hash_table_insert(reader->processes, (void *)id, known);
    return &known->process;
}

/* The reader's database has no process 0, so that one is blank. */
static struct stored_process blank_process(struct store_reader *reader)
{
    return reader_process(reader, 0)->process;
}

static const char *take_hashed(struct fleet_rows *rows, uint64_t *hash)
{
    uint64_t name = fleet_name(rows);

    *hash = XXH3_64bits_withSeed(&name, sizeof(name), *hash);
    return reader_name(rows->fleet->reader, name)->text;
}

struct stored_process *processes_take(struct fleet_rows *rows)
{
    struct stored_process like = blank_process(rows->fleet->reader);
    uint64_t hash = 0;

    like.service = take_hashed(rows, &hash);
    like.about.name = take_hashed(rows, &hash);
    like.about.role = take_hashed(rows, &hash);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (is_kept_apart(rows->fleet, &places[i]))
            G_STRUCT_MEMBER(const char *, &like, places[i].field) = take_hashed(rows, &hash);
    return intern(rows->fleet->reader, &like, hash);
}

struct stored_process *processes_find_service(struct fleet *fleet, const char *service)
{
    struct stored_process like = blank_process(fleet->reader);

    like.service = like.about.name = service;
    return intern(fleet->reader, &like, XXH3_64bits(service, strlen(service)));
}
