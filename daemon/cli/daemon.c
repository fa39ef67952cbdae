/* `pilotlight daemon`: reads the settings, starts the service and runs its event loop. SIGHUP reads
 * the config file again. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"
#include "base/priority.h"
#include "cli/commands.h"
#include "http/listen.h"
#include "http/token.h"
#include "service/service.h"

typedef struct service_configuration Configuration;

static void configuration_free(Configuration *configuration)
{
    arguments_clear(&configuration->arguments);
    g_free(configuration);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Configuration, configuration_free)

/* Logs the error and returns NULL if the settings are bad. */
static Configuration *configure(char **argv)
{
    g_autoptr(Configuration) configuration = g_new0(Configuration, 1);
    struct error error;

    configuration->arguments = options_parse(&daemon_command.syntax, NULL, g_strv_length(argv),
                                             argv, &configuration->settings);
    if (settings_complete(&configuration->settings, &configuration->arguments, &error) ||
        http_check_address(configuration->settings.http.listen,
                           configuration->settings.http.no_auth, &error)) {
        log_error("%s", error.message);
        return NULL;
    }
    return g_steal_pointer(&configuration);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *data)
{
    int *received = data;

    /* A reload must not cancel a stop. */
    if (!*received || *received == SIGHUP)
        *received = info->ssi_signo;
    return 0;
}

static int open_loop(sd_event **event, int *received)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    struct rlimit files;
    int result = sd_event_new(event);

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(handled) && result >= 0; i++) {
        sigaddset(&blocked, handled[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        result = sd_event_add_signal(*event, NULL, handled[i], on_signal, received);
    }
    /* Each CPU's events and each mapped file take descriptors. */
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return result < 0 ? result : sd_event_set_watchdog(*event, true);
}

/* The link holds the token, so it goes only to a terminal, never to a log. */
static void announce(const struct service *service)
{
    log_info("listening on %s", service->address.url);
    if (isatty(STDOUT_FILENO))
        printf("\nOpen %s\n\n", service->login_link);
    else
        log_info("`pilotlight url` prints the link that logs a browser in");
    sd_notifyf(false, "READY=1\nSTATUS=Listening on %s", service->address.url);
}

/* With a damaged token file, neither the new settings nor the old would start. So check it before
 * stopping anything. */
static bool has_tokens(const struct daemon_settings *settings)
{
    struct tokens tokens;
    struct error error;

    if (settings->http.no_auth || !tokens_load_or_create(settings->token_file, &tokens, &error))
        return true;
    log_error("%s", error.message);
    return false;
}

/* Runs the event loop. Returns the new configuration after a reload, or NULL when told to stop. */
static Configuration *loop(sd_event *event, int *received, const Configuration *current)
{
    while (sd_event_run(event, UINT64_MAX) >= 0 && (!*received || *received == SIGHUP)) {
        if (!*received)
            continue;
        *received = 0;

        g_autoptr(Configuration) next = configure(current->arguments.argv);
        if (next && has_tokens(&current->settings))
            return g_steal_pointer(&next);
        log_warning("not reloaded: the daemon keeps its settings");
    }
    return NULL;
}

/* Some settings, such as a port in use, fail only when the service starts. After a reload, it then
 * goes back to the last good ones. */
static int run_configurations(Configuration *next, sd_event *event, int *received)
{
    g_autoptr(Configuration) last_good = NULL;
    int result = 0;

    while (next) {
        g_autoptr(Configuration) current = g_steal_pointer(&next);
        struct service service;
        struct error error;

        result = service_start(&service, current, event, &error);
        if (result) {
            log_error("%s", error.message);
            next = g_steal_pointer(&last_good);
            if (next)
                log_warning("not reloaded: the daemon goes back to its earlier settings");
        } else {
            announce(&service);
            next = loop(event, received, current);
            sd_notify(false, next ? "RELOADING=1" : "STOPPING=1");
            current->has_worked = true;
            g_clear_pointer(&last_good, configuration_free);
            last_good = g_steal_pointer(&current);
        }
        service_stop(&service);
    }
    return result;
}

static int run_daemon(void *settings, struct arguments *arguments)
{
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    g_autoptr(Configuration) first = configure(arguments->argv);
    int received = 0;

    if (!first)
        return EXIT_USAGE;
    priority_raise();

    int result = open_loop(&event, &received);

    if (result < 0)
        log_error("cannot make an event loop: %s", strerror(-result));
    else
        result = run_configurations(g_steal_pointer(&first), event, &received);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command daemon_command = {
    .name = "daemon",
    .summary = "Collect, store and serve profiles",
    .syntax = {.groups = settings_groups},
    .settings_size = sizeof(struct daemon_settings),
    .run = run_daemon,
};
