/* `pilotlight daemon`: configure, start, announce, loop. SIGHUP reads the config file again. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "http/listen.h"
#include "service/service.h"

struct configuration {
    struct daemon_settings settings;
    struct arguments arguments;
};

static void configuration_free(struct configuration *configuration)
{
    arguments_clear(&configuration->arguments);
    g_free(configuration);
}

typedef struct configuration Configuration;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Configuration, configuration_free)

/* Returns NULL once it has said what is wrong. */
static struct configuration *configure(char **argv)
{
    g_autoptr(Configuration) configuration = g_new0(struct configuration, 1);
    struct error error;

    configuration->arguments = options_parse(&daemon_command.syntax, NULL, g_strv_length(argv),
                                             argv, &configuration->settings);
    if (settings_complete(&configuration->settings, &configuration->arguments, &error) ||
        http_check_address(configuration->settings.listen, configuration->settings.no_auth,
                           &error)) {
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

/* Runs until it is told to stop, and returns NULL, or to take up a new configuration. */
static struct configuration *loop(sd_event *event, int *received, char **argv)
{
    while (sd_event_run(event, UINT64_MAX) >= 0 && (!*received || *received == SIGHUP)) {
        if (!*received)
            continue;
        *received = 0;

        struct configuration *next = configure(argv);
        if (next)
            return next;
        log_warning("not reloaded: the daemon keeps its settings");
    }
    return NULL;
}

static int run_daemon(void *settings, struct arguments *arguments)
{
    __attribute__((cleanup(sd_event_unrefp))) sd_event *event = NULL;
    struct configuration *next = configure(arguments->argv);
    int received = 0;
    int result = next ? open_loop(&event, &received) : 0;

    if (!next)
        return EXIT_USAGE;
    if (result < 0)
        log_error("cannot make an event loop: %s", strerror(-result));
    while (next && result >= 0) {
        g_autoptr(Configuration) current = g_steal_pointer(&next);
        struct service service;
        struct error error;

        result = service_start(&service, &current->settings, arguments->argv + 1, event, &error);
        if (result) {
            log_error("%s", error.message);
        } else {
            announce(&service);
            next = loop(event, &received, arguments->argv);
            sd_notify(false, next ? "RELOADING=1" : "STOPPING=1");
        }
        service_stop(&service);
    }
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command daemon_command = {
    .name = "daemon",
    .summary = "Collect, store and serve profiles",
    .syntax = {.groups = settings_groups},
    .settings_size = sizeof(struct daemon_settings),
    .run = run_daemon,
};
