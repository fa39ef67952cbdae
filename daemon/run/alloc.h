/* What `run` and `record` add for --kind alloc. The short flags are grav's. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "config/options.h"

struct session;

struct alloc_settings {
    const char *source;
    const char *jvm_path;
    int64_t every;
    double budget_percent;
};

/* Their fields are in struct alloc_settings. */
extern const struct option_spec alloc_options[];

/* Probes a process that the session watches, for that long or with UINT64_MAX until the session
 * stops. Returns once the probes are on. */
int alloc_arm(struct session *session, const struct alloc_settings *settings, pid_t pid,
              uint64_t duration_ns, struct error *error);

/* Waits until probes with a set time have ended, and what they found has been stored. */
void alloc_await_end(struct session *session);
