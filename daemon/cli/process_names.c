/* Looks names up in the `processes` view. */
#include "cli/process_names.h"

#include <string.h>

#include "base/log.h"
#include "view/common/json.h"

enum {
    COMM_BYTES = 15, /* the kernel cuts a name here */
    MIN_CONTAINER_DIGITS = 6,
    MAX_COMPARED_BYTES = 64,
    HINTED_NAMES = 5,
    MAX_VALUES = 16,
};

/* The rows of `processes` or `services` in the selection's range, with one further parameter whose
 * value may be NULL. */
static json_t *fetch_rows(struct query_backend *backend, const char *view,
                          const struct selection *selection, const char *name, const char *value,
                          struct error *error)
{
    static const char *const kept[] = {"from", "to", "host", NULL};
    g_autoptr(Selection) all = selection_new(selection->now_ns);
    g_autoptr(GBytes) answer = NULL;
    char quality[VIEW_QUALITY_SIZE];

    for (guint i = 0; i < selection->given->len; i += 2)
        if (g_strv_contains(kept, selection->given->pdata[i]))
            selection_set(all, selection->given->pdata[i], selection->given->pdata[i + 1], NULL);
    selection_set(all, "merge_short", "1", NULL);
    if (selection_set(all, name, value, NULL) < 0)
        return json_array();
    if (query_backend_fetch(backend, view, all, &answer, quality, error) < 0)
        return NULL;

    json_auto_t *json =
        json_loadb(g_bytes_get_data(answer, NULL), g_bytes_get_size(answer), 0, NULL);

    return json_incref(json_object_get(json, view)) ?: json_array();
}

/* `pid` may be NULL. */
static json_t *fetch_processes(struct query_backend *backend, const struct selection *selection,
                               const char *pid, struct error *error)
{
    return fetch_rows(backend, "processes", selection, "pid", pid, error);
}

static bool is_comm(const char *wanted, const char *name)
{
    return strncmp(wanted, name, strlen(name) == COMM_BYTES ? COMM_BYTES : SIZE_MAX) == 0 ||
           (g_str_has_prefix(name, wanted) && name[strlen(wanted)] == ':');
}

static bool is_unit(const char *wanted, const char *unit)
{
    return g_str_has_prefix(unit, wanted) &&
           (!unit[strlen(wanted)] || g_str_equal(unit + strlen(wanted), ".service"));
}

static bool is_container(const char *wanted, const char *id)
{
    return strlen(wanted) >= MIN_CONTAINER_DIGITS && g_str_has_prefix(id, wanted);
}

static bool is_program(const char *wanted, const char *path)
{
    return g_str_equal(wanted, path) ||
           (strrchr(path, '/') && g_str_equal(wanted, strrchr(path, '/') + 1));
}

/* A name means the first of these that any process has it for. */
static const struct name_meaning {
    const char *parameter;
    const char *member;
    bool (*fits)(const char *wanted, const char *actual); /* NULL for equality */
} meanings[] = {
    {"comm", "name", is_comm},
    {"unit", "unit", is_unit},
    {"pod", "pod"},
    {"workload", "workload"},
    {"container", "container_name"},
    {"container", "container", is_container},
    {"exe", "exe", is_program},
    {"namespace", "namespace"},
};

/* Returns the different values that fit. */
static GPtrArray *find_values(const json_t *processes, const struct name_meaning *meaning,
                              const char *wanted)
{
    GPtrArray *values = g_ptr_array_new();

    for (size_t i = 0; i < json_array_size(processes) && values->len < MAX_VALUES; i++) {
        const char *actual = json_text_at(json_array_get(processes, i), meaning->member);

        if (*actual &&
            (meaning->fits ? meaning->fits(wanted, actual) : g_str_equal(wanted, actual)) &&
            !g_ptr_array_find_with_equal_func(values, actual, g_str_equal, NULL))
            g_ptr_array_add(values, (void *)actual);
    }
    return values;
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t length = MIN(strlen(right), MAX_COMPARED_BYTES);
    size_t row[MAX_COMPARED_BYTES + 1];

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; left[i] && i < MAX_COMPARED_BYTES; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t swap = diagonal + (g_ascii_tolower(left[i]) != g_ascii_tolower(right[j - 1]));

            diagonal = row[j];
            row[j] = MIN(swap, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static bool is_near(const char *wanted, const char *actual)
{
    return strstr(actual, wanted) ||
           (g_str_has_prefix(wanted, actual) && 2 * strlen(actual) >= strlen(wanted)) ||
           edit_distance(wanted, actual) <= MIN(strlen(wanted) / 2, 2);
}

/* Names like `wanted`, or the busiest if that is NULL. What could drive a terminal is escaped. */
static char *list_names(const json_t *processes, const char *wanted)
{
    static const char *const members[] = {"name", "unit", "workload", "container_name"};
    size_t each = wanted ? G_N_ELEMENTS(members) : 1;
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    GString *text = g_string_new(NULL);

    for (size_t i = 0;
         i < each * json_array_size(processes) && g_hash_table_size(listed) < HINTED_NAMES; i++) {
        const char *name = json_text_at(json_array_get(processes, i / each), members[i % each]);

        if (!*name || (wanted && !is_near(wanted, name)) || !g_hash_table_add(listed, (void *)name))
            continue;

        g_autofree char *escaped = g_strescape(name, NULL);

        g_string_append_printf(text, "%s%s", text->len ? ", " : "", escaped);
    }
    return g_string_free(text, false);
}

static int refuse_name(const json_t *processes, const char *name, struct error *error)
{
    g_autofree char *near = list_names(processes, name);
    g_autofree char *busiest = list_names(processes, NULL);

    if (!*busiest)
        return error_set(error, -ENOENT, "no process was collected in this range");
    return error_set(error, -ENOENT, "no process in this range goes by '%.50s'; %s %s%s", name,
                     *near ? "did you mean" : "the busiest were", *near ? near : busiest,
                     *near ? "?" : "");
}

static bool is_pod_title(const json_t *processes, const char *name)
{
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        g_autofree char *title = g_strconcat(json_text_at(process, "namespace"), "/",
                                             json_text_at(process, "pod"), NULL);

        if (*json_text_at(process, "pod") && g_str_equal(name, title))
            return true;
    }
    return false;
}

static int select_in_fleet(struct query_backend *backend, struct selection *selection,
                           const char *name, struct error *error)
{
    static const char *const parameters[] = {"service", "pod", "host", "comm"};

    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        json_auto_t *found = fetch_rows(backend, "services", selection, parameters[i], name, error);

        if (!found)
            return -EIO;
        if (json_array_size(found))
            return selection_set(selection, parameters[i], name, error);
    }

    json_auto_t *services = fetch_rows(backend, "services", selection, "limit", "10000", error);

    return services ? refuse_name(services, name, error) : -EIO;
}

int process_names_select(struct query_backend *backend, struct selection *selection,
                         const char *name, struct error *error)
{
    if (query_backend_is_fleet(backend))
        return select_in_fleet(backend, selection, name, error);

    json_auto_t *holders = *name && !name[strspn(name, G_CSET_DIGITS)]
                               ? fetch_processes(backend, selection, name, error)
                               : NULL;

    if (json_array_size(holders) > 0)
        return selection_set(selection, "pid", name, error);

    json_auto_t *processes = fetch_processes(backend, selection, NULL, error);

    if (!processes)
        return -EIO;
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        g_autoptr(GPtrArray) values = find_values(processes, &meanings[i], name);

        for (guint j = 0; j < values->len; j++)
            selection_set(selection, meanings[i].parameter, values->pdata[j], NULL);
        if (values->len)
            return 0;
    }
    return is_pod_title(processes, name) ? selection_set(selection, "pod", name, error)
                                         : refuse_name(processes, name, error);
}

void process_names_hint(struct query_backend *backend, const struct selection *selection)
{
    static const struct name_meaning exact[] = {{"comm", "name"}, {"unit", "unit", is_unit}};
    const GPtrArray *wanted[] = {selection->comms, selection->units};
    struct error error;
    json_auto_t *processes =
        wanted[0]->len || wanted[1]->len ? fetch_processes(backend, selection, NULL, &error) : NULL;

    for (size_t i = 0; processes && i < G_N_ELEMENTS(exact); i++) {
        for (guint j = 0; j < wanted[i]->len; j++) {
            g_autoptr(GPtrArray) values = find_values(processes, &exact[i], wanted[i]->pdata[j]);

            if (values->len)
                continue;
            refuse_name(processes, wanted[i]->pdata[j], &error);
            log_info("--%s: %s", exact[i].parameter, error.message);
        }
    }
}
