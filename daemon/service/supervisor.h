/* Starts the server's process, and starts it again whenever it dies. SIGCHLD must be blocked. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "base/account.h"
#include "base/cpu_meter.h"

struct supervisor;

/* Everything is borrowed for the supervisor's life. */
struct supervisor_options {
    char *const *flags; /* the daemon's; ends in NULL */
    const char *config_text;
    const char *db_path;
    struct account account;
    int listen_fd;
    int control_fd;          /* the server's end */
    struct cpu_meter *meter; /* is given each server */
    bool persists;           /* if the first server fails to start, retry it and do not fail */
};

/* Returns once the server answers requests. */
int supervisor_start(const struct supervisor_options *options, sd_event *event,
                     struct supervisor **out, struct error *error);

/* Ends the server, and waits for it. */
void supervisor_stop(struct supervisor *supervisor);

unsigned supervisor_restarts(const struct supervisor *supervisor);
