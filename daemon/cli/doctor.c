/* `pilotlight doctor`: what the daemon, given the same flags, would find missing. It changes
 * nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/account.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "cli/commands.h"
#include "collect/kernel/features.h"
#include "collect/kernel/hazards.h"
#include "http/listen.h"
#include "service/address.h"
#include "service/settings.h"

static int check_user(const struct daemon_settings *settings, struct error *error)
{
    struct account account;

    return account_find(settings->user, &account, error);
}

static int check_store(const struct daemon_settings *settings, struct error *error)
{
    g_autofree char *directory = g_path_get_dirname(settings->db);
    struct statvfs disk;

    /* The daemon makes the directories that are missing. */
    while (access(directory, F_OK) && errno == ENOENT) {
        g_autofree char *child = directory;

        directory = g_path_get_dirname(child);
    }
    if (access(directory, W_OK) || statvfs(directory, &disk))
        return error_set(error, error_from_errno(),
                         "cannot write in %s: %m; run as root, or choose another --db", directory);
    if (disk.f_bavail * disk.f_frsize < settings->min_free_bytes)
        return error_set(error, -ENOSPC,
                         "%s has less room than --min-free; free some, or choose another --db",
                         directory);
    return 0;
}

static int check_port(const struct daemon_settings *settings, struct error *error)
{
    g_auto(Address) running = {0};
    AUTO_FD fd = http_listen(settings->http.listen, settings->http.no_auth, error);
    int port = 0;

    if (fd != -EADDRINUSE || address_find(settings->db, &running, NULL) ||
        !g_uri_split_network(running.url, G_URI_FLAGS_NONE, NULL, NULL, &port, NULL))
        return MIN(fd, 0);
    /* The port may be in use by this store's own daemon. */
    return port == g_ascii_strtoll(strrchr(settings->http.listen, ':') + 1, NULL, 10) ? 0 : fd;
}

static const struct {
    const char *name;
    int (*check)(const struct daemon_settings *settings, struct error *error);
} setting_checks[] = {
    {"unprivileged user", check_user},
    {"store directory", check_store},
    {"port", check_port},
};

static void report(const char *verdict, const char *name, const char *advice)
{
    g_autofree char *printable = log_printable(advice);

    printf("%-9s%s%s%s\n", verdict, name, *advice ? ": " : "", printable);
}

/* Stops at the first required feature that is absent, since later probes depend on it. */
static bool report_features(void)
{
    for (size_t i = 0; i < feature_count; i++) {
        const struct feature *feature = &features[i];
        struct error error;

        if (feature_check(feature, &error) == 0) {
            report("ok", feature->name, "");
            continue;
        }
        report(feature->required ? "MISSING" : "limited", feature->name, error.message);
        if (feature->required)
            return false;
    }
    return true;
}

static bool report_hazards(const struct daemon_settings *settings)
{
    const char *if_unsafe = settings->allow_unsafe_kernel ? "risky" : "MISSING";
    bool all_safe = true;

    for (size_t i = 0; i < hazard_count; i++) {
        struct error verdict;
        bool is_safe = hazards[i].judge(&verdict) == 0;

        report(is_safe ? "ok" : if_unsafe, hazards[i].name, verdict.message);
        all_safe = all_safe && is_safe;
    }
    return all_safe || settings->allow_unsafe_kernel;
}

static int run_doctor(void *settings, struct arguments *arguments)
{
    struct error error;

    if (settings_complete(settings, arguments, &error)) {
        report("MISSING", "settings", error.message);
        return EXIT_FAILURE;
    }
    report("ok", "settings", "");

    bool healthy = report_features() && report_hazards(settings);
    for (size_t i = 0; i < G_N_ELEMENTS(setting_checks); i++) {
        bool failed = setting_checks[i].check(settings, &error);

        report(failed ? "MISSING" : "ok", setting_checks[i].name, failed ? error.message : "");
        healthy = healthy && !failed;
    }
    return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what this host lacks for the daemon, and how to mend it",
    .syntax = {.groups = settings_groups},
    .settings_size = sizeof(struct daemon_settings),
    .run = run_doctor,
};
