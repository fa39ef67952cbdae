/* Turns /api/v1/status into Prometheus metrics. Every figure becomes a metric, so a new counter
 * needs no code here. A name that ends in `_ns` becomes a counter of seconds, one that matches
 * LEVELS is a gauge, and the rest take their section's type. */
#include "http/metrics.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define LEVELS "(_bytes|_percent|_seconds)$"
#define COUNTER "counter"
#define GAUGE "gauge"
#define UNTYPED "untyped"

struct status_section {
    const char *path; /* in the status */
    const char *prefix;
    const char *type;
};

static void begin_family(GString *text, const char *name, const char *type, const char *help)
{
    g_string_append_printf(text, "# HELP pilotlight_%s %s\n# TYPE pilotlight_%s %s\n", name, help,
                           name, type);
}

static bool is_figure(const json_t *value)
{
    return json_is_number(value) || json_is_boolean(value);
}

static double figure_of(const json_t *value)
{
    return json_is_true(value) ? 1 : json_number_value(value);
}

static char *plain_word(const char *word)
{
    return g_strcanon(g_strdup(word), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", '_');
}

static void add_sample(GString *text, const char *name, const char *label, const char *label_value,
                       double value)
{
    g_autofree char *plain = plain_word(label ? label_value : "");
    g_string_append_printf(text, "pilotlight_%s", name);
    if (label)
        g_string_append_printf(text, "{%s=\"%s\"}", label, plain);
    g_string_append_printf(text, " %.15g\n", value);
}

struct family {
    char name[128];
    double scale;
};

static struct family begin_member(GString *text, struct status_section section, const char *key)
{
    bool is_time = g_str_has_suffix(key, "_ns");
    const char *type = g_regex_match_simple(LEVELS, key, 0, 0) ? GAUGE : section.type;
    bool is_counter = is_time || g_str_equal(type, COUNTER);
    struct family family = {.scale = is_time ? 1e-9 : 1};
    g_snprintf(family.name, sizeof family.name, "%s%.*s%s%s", section.prefix,
               (int)(strlen(key) - (is_time ? strlen("_ns") : 0)), key, is_time ? "_seconds" : "",
               is_counter ? "_total" : "");
    g_strcanon(family.name, G_CSET_a_2_z G_CSET_DIGITS "_", '_');
    g_autofree char *help = g_strdup_printf("%s.%s of /api/v1/status.", section.path, key);
    begin_family(text, family.name, is_counter ? COUNTER : type, help);
    return family;
}

static void add_members(GString *text, struct status_section section, json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (!is_figure(value))
            continue;
        struct family family = begin_member(text, section, key);
        add_sample(text, family.name, NULL, NULL, figure_of(value) * family.scale);
    }
}

static void add_labelled(GString *text, const char *name, const char *label, json_t *object)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (is_figure(value))
            add_sample(text, name, label, key, figure_of(value));
    }
}

/* Targets have the same members, and a family's samples must stand together. */
static void add_push(GString *text, json_t *targets)
{
    const char *key = NULL;
    json_t *example = NULL;
    json_object_foreach(json_object_iter_value(json_object_iter(targets)), key, example)
    {
        if (!is_figure(example))
            continue;
        struct family family =
            begin_member(text, (struct status_section){"push.TARGET", "push_", COUNTER}, key);
        const char *name = NULL;
        json_t *target = NULL;
        json_object_foreach(targets, name, target)
            add_sample(text, family.name, "target", name,
                       figure_of(json_object_get(target, key)) * family.scale);
    }
}

static void add_store(GString *text, json_t *store)
{
    static const char *const times[] = {"oldest", "newest", "watermark"};
    json_auto_t *figures = json_copy(store);
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        g_autofree char *name = g_strconcat(times[i], "_timestamp_seconds", NULL);
        json_object_set(figures, name, json_object_get(store, times[i]));
        json_object_del(figures, times[i]);
    }
    add_members(text, (struct status_section){"store", "store_", COUNTER}, figures);
}

static void add_collector(GString *text, json_t *collector)
{
    add_members(text, (struct status_section){"collector", "", GAUGE}, collector);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(collector, key, value)
    {
        g_autofree char *path = g_strconcat("collector.", key, NULL);
        g_autofree char *prefix = g_strconcat(key, "_", NULL);
        if (g_str_equal(key, "losses")) {
            begin_family(text, "losses_total", COUNTER, "Samples and events that were lost.");
            add_labelled(text, "losses_total", "reason", value);
        } else if (g_str_equal(key, "counters")) {
            add_members(text, (struct status_section){path, "", COUNTER}, value);
        } else {
            add_members(text, (struct status_section){path, prefix, UNTYPED}, value);
        }
    }
}

char *metrics_from_status(const json_t *status)
{
    GString *text = g_string_new("");
    json_t *collector = json_object_get(status, "collector");
    begin_family(text, "build_info", GAUGE, "The version, as a label.");
    add_sample(text, "build_info", "version", PILOTLIGHT_VERSION, 1);
    begin_family(text, "problems", GAUGE, "How many problems /api/v1/status lists.");
    add_sample(text, "problems", NULL, NULL,
               (double)json_array_size(json_object_get(status, "problems")));
    begin_family(text, "host_cpus", GAUGE, "The host's CPUs.");
    add_sample(text, "host_cpus", NULL, NULL, figure_of(json_object_get(status, "cpus")));
    add_store(text, json_object_get(status, "store"));
    if (collector)
        add_collector(text, collector);
    add_push(text, json_object_get(status, "push"));
    return g_string_free(text, false);
}
