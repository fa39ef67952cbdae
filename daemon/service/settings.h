/* The daemon's flags, which are also the keys of its config file. */
#pragma once

#include <stdint.h>

#include "config/options.h"
#include "export/push.h"
#include "http/settings.h"

#define SETTINGS_DEFAULT_CONFIG "/etc/pilotlight/pilotlight.conf"

struct daemon_settings {
    const char *config;
    const char *user;

    GPtrArray *pids; /* of strings, as are the other lists */
    GPtrArray *cgroups;
    GPtrArray *units;
    GPtrArray *skip_cgroups;
    const char *host_root;
    unsigned disabled; /* enum collector_part */
    int64_t hz;
    bool unwind_copy;
    bool allow_unsafe_kernel;
    double cpu_budget_percent;
    double alloc_budget_percent;
    GPtrArray *alloc_sources;
    const char *debug_directory;
    const char *debuginfod_urls;

    const char *db;
    int64_t bucket_ns;
    int64_t retention_ns;
    uint64_t max_bytes;
    uint64_t min_free_bytes;

    const char *token_file;
    struct http_settings http;

    struct push_settings push;
};

extern const struct option_group settings_groups[];

/* After the flags are parsed: reads the config file for what they left unsaid, fills in what
 * follows from other settings, and checks the whole. */
int settings_complete(struct daemon_settings *settings, struct arguments *arguments,
                      struct error *error);
