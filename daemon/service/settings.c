/* The table of the daemon's flags. */
#include "service/settings.h"

#include <string.h>

#include "base/clock.h"
#include "collect/collector.h"
#include "config/config.h"
#include "store/writer.h"

#define FIELD(name) offsetof(struct daemon_settings, name)

static int parse_disabled(void *field, const char *name, const char *value, struct error *error)
{
    return collector_parse_disabled(value, field, error);
}

static int parse_unwind(void *field, const char *name, const char *value, struct error *error)
{
    bool copy = !g_ascii_strcasecmp(value, "copy");

    if (!copy && g_ascii_strcasecmp(value, "kernel"))
        return error_set(error, -EINVAL, "\"%.64s\" is neither kernel nor copy", value);
    *(bool *)field = copy;
    return 0;
}

static const struct option_spec general_options[] = {
    {"config", "FILE", "Read settings from FILE; flags win over it", OPTION_TEXT, FIELD(config),
     SETTINGS_DEFAULT_CONFIG},
    {"user", "NAME",
     "Run the server and the file reader as NAME (default pilotlight, or else nobody)", OPTION_TEXT,
     FIELD(user)},
    {0},
};

static const struct option_spec collection_options[] = {
    {"pid", "PID", "Profile this process and its descendants, not the whole host; repeatable",
     OPTION_LIST, FIELD(pids), .min = 1, .max = INT32_MAX},
    {"cgroup", "DIR", "Profile this cgroup v2 directory and those below it; repeatable",
     OPTION_LIST, FIELD(cgroups)},
    {"unit", "NAME", "Profile this systemd unit; repeatable", OPTION_LIST, FIELD(units)},
    {"skip-cgroup", "DIR", "Never profile this cgroup; repeatable", OPTION_LIST,
     FIELD(skip_cgroups)},
    {"host-root", "DIR", "Look for containers' names under this root (default: that of PID 1)",
     OPTION_TEXT, FIELD(host_root)},
    {"disable", "LIST", "Switch off any of " COLLECTOR_PART_NAMES, OPTION_CUSTOM, FIELD(disabled),
     .parse = parse_disabled},
    {"hz", "N", "CPU samples a second on each CPU", OPTION_INTEGER, FIELD(hz), "99", .min = 1,
     .max = 10000},
    {"unwind", "kernel|copy", "Unwind stacks in the kernel, or from a copy of each", OPTION_CUSTOM,
     FIELD(unwind_copy), "kernel", .parse = parse_unwind},
    {"allow-unsafe-kernel", NULL, "Start even on a kernel that profiling can freeze", OPTION_SWITCH,
     FIELD(allow_unsafe_kernel)},
    {"cpu-budget", "PERCENT", "Take fewer samples past this share of the host's CPU time",
     OPTION_PERCENT, FIELD(cpu_budget_percent), "1"},
    {"alloc-budget", "PERCENT", "Share of a process's time that allocation probes may cost",
     OPTION_PERCENT, FIELD(alloc_budget_percent), "2"},
    {"alloc-source", "SOURCE",
     "Probe each process that has usdt:PROVIDER:NAME:SIZE_ARG; repeatable", OPTION_LIST,
     FIELD(alloc_sources)},
    {"debug-dir", "DIR", "Where debug files are installed", OPTION_TEXT, FIELD(debug_directory),
     "/usr/lib/debug"},
    {"debuginfod", "URLS", "Download debug files from these servers, separated by spaces",
     OPTION_TEXT, FIELD(debuginfod_urls)},
    {0},
};

static const struct option_spec store_options[] = {
    {"db", "FILE", "The store", OPTION_TEXT, FIELD(db), "/var/lib/pilotlight/profiles.db"},
    {"bucket", "DURATION", "How often data is written for good", OPTION_DURATION, FIELD(bucket_ns),
     "10s", .min = NS_PER_SECOND, .max = NS_PER_HOUR},
    {"retention", "DURATION", "How long data is kept", OPTION_DURATION, FIELD(retention_ns), "30d",
     .min = NS_PER_SECOND},
    {"max-size", "SIZE", "Limit on all files that the daemon writes", OPTION_SIZE, FIELD(max_bytes),
     "2GiB", .min = STORE_MIN_BYTES},
    {"min-free", "SIZE", "Drop old data before the disk is left with less", OPTION_SIZE,
     FIELD(min_free_bytes), "256MiB"},
    {0},
};

static const struct option_spec server_options[] = {
    {"token-file", "FILE",
     "The access token, made at first start (default: token, beside the store)", OPTION_TEXT,
     FIELD(token_file)},
    {0},
};

const struct option_group settings_groups[] = {
    {NULL, general_options},
    {"Collection:", collection_options},
    {"Store:", store_options},
    {"Server:", server_options},
    {NULL, http_flags, FIELD(http)},
    {"Pushing:", push_options, FIELD(push)},
    {0},
};

int settings_complete(struct daemon_settings *settings, struct arguments *arguments,
                      struct error *error)
{
    int result = config_read(settings->config, settings_groups, settings, arguments, error);

    if (result && (result != -ENOENT || g_hash_table_contains(arguments->given, "config")))
        return result;
    if (!settings->http.tls_cert != !settings->http.tls_key)
        return error_set(error, -EINVAL, "--tls-cert and --tls-key go together; give both");
    if (settings->debuginfod_urls && settings->max_bytes / 2 < STORE_MIN_BYTES)
        return error_set(error, -EINVAL,
                         "--debuginfod takes half of --max-size, which must then be %d MiB or more",
                         2 * STORE_MIN_BYTES >> 20);
    if (!settings->token_file) {
        g_autofree char *directory = g_path_get_dirname(settings->db);
        g_autofree char *path = g_build_filename(directory, "token", NULL);

        settings->token_file = g_string_chunk_insert(arguments->strings, path);
    }
    return 0;
}
