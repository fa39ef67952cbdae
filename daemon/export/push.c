/* The flags of pushing, the table of targets, and one delivery for each that is in use. */
#include "export/push.h"

#include <string.h>

#include "base/clock.h"
#include "export/delivery.h"

#define FIELD(name) offsetof(struct push_settings, name)

/* Pyroscope takes 30 labels of up to 2,048 bytes, and some are ours. */
enum {
    MAX_LABELS = 20,
    MAX_LABEL_BYTES = 1024
};

const struct option_spec push_options[] = {
    {"pyroscope", "URL", "Push profiles to this Pyroscope", OPTION_TEXT,
     FIELD(targets[PUSH_PYROSCOPE].url)},
    {"pyroscope-headers", "FILE", "HTTP headers for Pyroscope, such as credentials or a tenant",
     OPTION_TEXT, FIELD(targets[PUSH_PYROSCOPE].headers_file)},
    {"parca", "URL", "Push profiles to this Parca", OPTION_TEXT, FIELD(targets[PUSH_PARCA].url)},
    {"parca-headers", "FILE", "HTTP headers for Parca", OPTION_TEXT,
     FIELD(targets[PUSH_PARCA].headers_file)},
    {"otlp", "URL", "Push OTLP profiles over HTTP to this server", OPTION_TEXT,
     FIELD(targets[PUSH_OTLP].url)},
    {"otlp-headers", "FILE", "HTTP headers for the OTLP server", OPTION_TEXT,
     FIELD(targets[PUSH_OTLP].headers_file)},
    {"clickhouse", "URL", "Push samples to this ClickHouse, as in http://HOST:8123/?database=NAME",
     OPTION_TEXT, FIELD(targets[PUSH_CLICKHOUSE].url)},
    {"clickhouse-headers", "FILE", "HTTP headers for ClickHouse", OPTION_TEXT,
     FIELD(targets[PUSH_CLICKHOUSE].headers_file)},
    {"clickhouse-rows", "N", "Resample light stacks past this many rows a second; 0 for never",
     OPTION_INTEGER, FIELD(clickhouse_rows), "400", .max = 1000000},
    {"push-host", "NAME", "The host label of what is pushed (default: the host's name)",
     OPTION_TEXT, FIELD(host)},
    {"push-label", "NAME=VALUE", "A further label for what is pushed; repeatable", OPTION_LIST,
     FIELD(labels)},
    {"push-interval", "DURATION", "How much time one push covers", OPTION_DURATION,
     FIELD(interval_ns), "30s", .min = NS_PER_SECOND, .max = 5 * NS_PER_MINUTE},
    {"push-timeout", "DURATION", "How long a target may take to answer", OPTION_DURATION,
     FIELD(timeout_ns), "30s", .min = NS_PER_SECOND, .max = NS_PER_HOUR},
    {"push-ca-file", "FILE", "Trust this PEM certificate for HTTPS targets", OPTION_TEXT,
     FIELD(ca_file)},
    {0},
};

static const struct target *const targets[PUSH_TARGETS] = {
    [PUSH_PYROSCOPE] = &pyroscope_target,
    [PUSH_PARCA] = &parca_target,
    [PUSH_OTLP] = &otlp_target,
    [PUSH_CLICKHOUSE] = &clickhouse_target,
};

struct pusher {
    struct delivery *deliveries[PUSH_TARGETS];
};

static int check_label(const char *label, GHashTable *taken, struct error *error)
{
    static const char *const ours[] = {"host", "service_name", "unit", "container", NULL};
    size_t length = strspn(label, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    g_autofree char *name = g_strndup(label, length);

    if (!g_ascii_isalpha(*label) || label[length] != '=' || !label[length + 1] ||
        strlen(label) > MAX_LABEL_BYTES || !g_utf8_validate(label, -1, NULL))
        return error_set(error, -EINVAL,
                         "--push-label %.64s: write NAME=VALUE in up to %d bytes, with letters, "
                         "digits and _ in the name",
                         label, MAX_LABEL_BYTES);
    if (g_strv_contains(ours, name) || !g_hash_table_add(taken, g_strdup(name)))
        return error_set(error, -EINVAL, "--push-label: there is a label %s already", name);
    return 0;
}

static int check_settings(const struct push_settings *settings, struct error *error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int result = 0;

    if (settings->labels->len > MAX_LABELS)
        return error_set(error, -EINVAL, "--push-label: give at most %d", MAX_LABELS);
    if (settings->host && (!*settings->host || !g_utf8_validate(settings->host, -1, NULL)))
        return error_set(error, -EINVAL, "--push-host: give a name, in UTF-8");
    for (guint i = 0; i < settings->labels->len && result == 0; i++)
        result = check_label(settings->labels->pdata[i], taken, error);
    return result;
}

int pusher_new(const struct push_settings *settings, struct pusher **result, struct error *error)
{
    g_autoptr(Pusher) pusher = g_new0(struct pusher, 1);
    int status = check_settings(settings, error);

    if (status < 0)
        return status;
    for (int id = 0; id < PUSH_TARGETS; id++) {
        struct endpoint_options options = {settings->targets[id].url,
                                           settings->targets[id].headers_file, settings->ca_file,
                                           settings->timeout_ns};
        struct endpoint *endpoint;

        if (!options.url)
            continue;
        status = endpoint_new(&options, &endpoint, error);
        if (status < 0)
            return error_set(error, status, "--%s: %s", targets[id]->name, error->message);
        pusher->deliveries[id] = delivery_new(targets[id], endpoint, settings);
    }
    *result = g_steal_pointer(&pusher);
    return 0;
}

void pusher_start(struct pusher *pusher, const char *db_path, const char *state_directory)
{
    for (int id = 0; id < PUSH_TARGETS; id++)
        if (pusher->deliveries[id])
            delivery_start(pusher->deliveries[id], db_path, state_directory);
}

void pusher_free(struct pusher *pusher)
{
    for (int id = 0; id < PUSH_TARGETS; id++)
        g_clear_pointer(&pusher->deliveries[id], delivery_free);
    g_free(pusher);
}

json_t *pusher_status(void *context)
{
    const struct pusher *pusher = context;
    json_t *status = json_object();

    for (int id = 0; id < PUSH_TARGETS; id++)
        if (pusher->deliveries[id])
            json_object_set_new(status, targets[id]->name, delivery_status(pusher->deliveries[id]));
    return status;
}
