/* Turns a finished session into the folder of results. */
#pragma once

#include "run/invoker.h"
#include "run/session.h"
#include "run/settings.h"

struct results {
    const struct session_settings *settings;
    struct selection *selection;
    struct invoker invoker;
    const char *folder; /* or NULL */
    pid_t pid;
    int64_t started_ns; /* Unix time */
};

/* Stops the session and becomes the invoking user for good, so that nothing is written with more
 * rights than theirs. */
int results_write(const struct results *results, struct session *session, struct error *error);

/* Says where a flame graph is, and opens it if the user asked for that. */
void results_announce(const struct session_settings *settings, const char *path);
