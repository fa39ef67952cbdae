/* The `peers` view: the hosts or pods that run a service, and in what each differs from most. */
#include <math.h>

#include "store/fleet/fleet.h"
#include "view/common/write.h"
#include "view/fleet/fleet.h"

#define NOTABLE_RATIO 1.5
#define NOTABLE_CORES 0.05
#define NOTABLE_QUEUED 0.15
#define LEAST_QUEUED_NS 1e8

enum {
    MAX_ROWS = 1000,
    MAX_DIFFERENCES = 6
};

struct peers {
    struct answer answer;
    struct fleet_peers found;
};

struct difference {
    const char *type;
    const char *function; /* or NULL */
    double value;
    double usual;
    char *text;
};

static int check(const struct selection *selection, struct error *error)
{
    if (selection->by && !g_str_equal(selection->by, "host") && !g_str_equal(selection->by, "pod"))
        return error_set(error, -EINVAL, "by: peers are compared by host or by pod");
    if (selection->thread || selection->match->len || selection->drop->len)
        return error_set(error, -EINVAL,
                         "peers compares whole processes, and takes no thread, "
                         "match or drop; `diff` does");
    return 0;
}

static void init(void *answer)
{
    struct fleet_peers *found = &((struct peers *)answer)->found;
    found->instances = g_array_new(false, false, sizeof(struct fleet_instance));
    found->excesses = g_array_new(false, false, sizeof(struct fleet_excess));
}

static void clear(void *answer)
{
    g_array_unref(((struct peers *)answer)->found.instances);
    g_array_unref(((struct peers *)answer)->found.excesses);
}

static int read_peers(void *answer, const struct answer_source *source, struct error *error)
{
    struct peers *peers = answer;
    int result = fleet_read_peers(source->reader, peers->answer.selection,
                                  MIN(peers->answer.limit, MAX_ROWS), &peers->found, error);
    if (result == 0 && !peers->found.are_alike)
        quality_note(&peers->answer.quality,
                     "Select a service to see in what its hosts or pods differ.");
    return result;
}

static double cores_of(const struct fleet_load *load)
{
    return load->on_cpu_ns / MAX(load->lived_ns, 1);
}

static struct difference describe_excess(const struct fleet_excess *excess)
{
    g_autofree char *how = *excess->reason
                               ? g_strdup_printf("working time stalled (%s)", excess->reason)
                               : g_strdup("CPU time");
    return (struct difference){
        *excess->reason ? "wait" : "function", excess->function, excess->share, excess->usual,
        g_strdup_printf("It spends %.0f%% of its %s in %s; most spend %.0f%%.", 100 * excess->share,
                        how, excess->function, 100 * excess->usual)};
}

/* Returns how many there are. Their texts are for g_free(). */
static size_t find_differences(const struct fleet_peers *peers, const struct fleet_instance *one,
                               struct difference found[MAX_DIFFERENCES])
{
    const struct fleet_load *load = &one->load;
    double cores = cores_of(load);
    double queued = load->runnable_ns / MAX(load->runnable_ns + load->on_cpu_ns, 1);
    size_t count = 0;
    if (!peers->are_alike)
        return 0;
    for (guint i = 0; i < peers->excesses->len && count < MAX_DIFFERENCES - 2; i++) {
        const struct fleet_excess *excess = &g_array_index(peers->excesses, struct fleet_excess, i);
        if (excess->host == one->host && excess->pod == one->pod)
            found[count++] = describe_excess(excess);
    }
    if (fabs(cores - peers->usual_cores) >= NOTABLE_CORES &&
        MAX(cores, peers->usual_cores) >= NOTABLE_RATIO * MIN(cores, peers->usual_cores))
        found[count++] = (struct difference){
            "cpu", NULL, cores, peers->usual_cores,
            g_strdup_printf("It uses %.2f cores; most use %.2f.", cores, peers->usual_cores)};
    bool is_throttled = 2 * load->quota_ns > load->runnable_ns;
    if (queued - peers->usual_queued >= NOTABLE_QUEUED && load->runnable_ns >= LEAST_QUEUED_NS)
        found[count++] = (struct difference){
            is_throttled ? "quota" : "queue", NULL, queued, peers->usual_queued,
            g_strdup_printf("It waits for %s %.0f%% of the time that it wants to run; most wait "
                            "%.0f%%.",
                            is_throttled ? "its CPU quota" : "a CPU", 100 * queued,
                            100 * peers->usual_queued)};
    return count;
}

static json_t *describe_instance(const struct fleet_peers *peers, const struct fleet_instance *one)
{
    struct difference found[MAX_DIFFERENCES];
    size_t count = find_differences(peers, one, found);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        g_autofree char *text = found[i].text;
        json_array_append_new(list, json_pack("{ss ss ss* so so}", "type", found[i].type, "text",
                                              text, "function", found[i].function, "value",
                                              json_ratio(found[i].value, 1), "usual",
                                              json_ratio(found[i].usual, 1)));
    }
    return json_pack("{ss ss so so so so so so}", "host", one->host, "pod", one->pod, "cores",
                     json_ratio(cores_of(&one->load), 1), "lived_ns",
                     json_rounded(one->load.lived_ns), "on_cpu_ns",
                     json_rounded(one->load.on_cpu_ns), "runnable_ns",
                     json_rounded(one->load.runnable_ns), "quota_ns",
                     json_rounded(one->load.quota_ns), "differences", list);
}

static uint64_t count_omitted(const struct fleet_peers *peers)
{
    return peers->count - MIN(peers->count, peers->instances->len);
}

static void add_json(const void *answer, json_t *json)
{
    const struct fleet_peers *peers = &((const struct peers *)answer)->found;
    json_t *list = json_array();
    for (guint i = 0; i < peers->instances->len; i++)
        json_array_append_new(
            list,
            describe_instance(peers, &g_array_index(peers->instances, struct fleet_instance, i)));
    json_object_set_new(json, "usual_cores", json_ratio(peers->usual_cores, 1));
    json_object_set_new(json, "peers", list);
    json_object_set_new(json, "omitted", json_integer((json_int_t)count_omitted(peers)));
}

static void write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"HOST", TABLE_LEFT}, {"CORES"}, {"QUEUED"}, {"POD", TABLE_LEFT}, {0},
    };
    const struct fleet_peers *peers = &((const struct peers *)answer)->found;
    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < peers->instances->len; i++) {
        const struct fleet_instance *one =
            &g_array_index(peers->instances, struct fleet_instance, i);
        struct difference found[MAX_DIFFERENCES];
        size_t count = find_differences(peers, one, found);
        table_cell(table, "%s", one->host);
        table_cell(table, "%.2f", cores_of(&one->load));
        table_cell_percent(table, one->load.runnable_ns,
                           one->load.runnable_ns + one->load.on_cpu_ns);
        table_cell(table, "%s", *one->pod ? one->pod : "-");
        for (size_t each = 0; each < count; each++) {
            table_detail(table, "%s", found[each].text);
            g_free(found[each].text);
        }
    }
    table_write(table, count_omitted(peers), "No process matches the selection.", out);
}

const struct view peers_view = {
    .name = "peers",
    .title = "Hosts and pods, those that differ most first",
    .size = sizeof(struct peers),
    .limits = {[FORM_JSON] = 200, [FORM_TEXT] = 20},
    .sources = STORE_FROM_SAMPLES | STORE_FROM_COUNTERS,
    .check = check,
    .init = init,
    .clear = clear,
    .read = read_peers,
    .add_json = add_json,
    .write_text = write_text,
};
