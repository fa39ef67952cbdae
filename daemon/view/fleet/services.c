/* The `services` view: what runs on a fleet, on how many hosts and pods, and at what cost. */
#include "store/fleet/fleet.h"
#include "view/common/write.h"
#include "view/fleet/fleet.h"

struct services {
    struct answer answer;
    GArray *rows; /* struct fleet_service */
};

static void init(void *answer)
{
    ((struct services *)answer)->rows = g_array_new(false, false, sizeof(struct fleet_service));
}

static void clear(void *answer)
{
    g_array_unref(((struct services *)answer)->rows);
}

static int read_services(void *answer, const struct answer_source *source, struct error *error)
{
    struct services *services = answer;
    return fleet_read_services(source->reader, services->answer.selection, services->rows, error);
}

/* Over the time in which any host collected. */
static double cores_of(const struct services *services, const struct fleet_service *row)
{
    return row->load.on_cpu_ns / MAX((double)quality_spanned_ns(&services->answer.quality), 1);
}

static json_t *list_texts(const char *const *texts)
{
    json_t *list = json_array();
    for (; *texts; texts++)
        json_array_append_new(list, json_string(*texts));
    return list;
}

static void add_json(const void *answer, json_t *json)
{
    const struct services *services = answer;
    guint shown = MIN(services->rows->len, services->answer.limit);
    json_t *list = json_array();
    for (guint i = 0; i < shown; i++) {
        const struct fleet_service *row = &g_array_index(services->rows, struct fleet_service, i);
        json_array_append_new(list, json_pack("{ss sI sI so so so so so so}", "name", row->name,
                                              "host_count", (json_int_t)row->host_count,
                                              "pod_count", (json_int_t)row->pod_count, "hosts",
                                              list_texts(row->hosts), "pods", list_texts(row->pods),
                                              "cores", json_ratio(cores_of(services, row), 1),
                                              "on_cpu_ns", json_rounded(row->load.on_cpu_ns),
                                              "runnable_ns", json_rounded(row->load.runnable_ns),
                                              "quota_ns", json_rounded(row->load.quota_ns)));
    }
    json_object_set_new(json, "services", list);
    json_object_set_new(json, "omitted", json_integer(services->rows->len - shown));
}

static void write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"SERVICE", TABLE_LEFT}, {"HOSTS"}, {"PODS"}, {"CORES"}, {"QUEUED"},
        {"BUSIEST", TABLE_LEFT}, {0},
    };
    const struct services *services = answer;
    guint shown = MIN(services->rows->len, services->answer.limit);
    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < shown; i++) {
        const struct fleet_service *row = &g_array_index(services->rows, struct fleet_service, i);
        table_cell(table, "%s", row->name);
        table_cell_count(table, (double)row->host_count);
        table_cell_count(table, (double)row->pod_count);
        table_cell(table, "%.2f", cores_of(services, row));
        table_cell_percent(table, row->load.runnable_ns,
                           row->load.runnable_ns + row->load.on_cpu_ns);
        table_cell_take(table,
                        g_strjoinv(", ", (char **)(row->pod_count ? row->pods : row->hosts)));
    }
    table_write(table, services->rows->len - shown, "No service matches the selection.", out);
}

const struct view services_view = {
    .name = "services",
    .title = "Services by time on CPU",
    .size = sizeof(struct services),
    .limits = {[FORM_JSON] = 1000, [FORM_TEXT] = 30},
    .sources = STORE_FROM_COUNTERS,
    .init = init,
    .clear = clear,
    .read = read_services,
    .add_json = add_json,
    .write_text = write_text,
};
