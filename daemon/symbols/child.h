/* The symbolizer's child processes: symbol workers and downloads. Each is this program again, under
 * a hidden command, with a socket as standard input and no other descriptor of ours but standard
 * error. */
#pragma once

#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/cpu_meter.h"
#include "base/error.h"

struct child_program {
    char *path;
    uid_t uid;
    gid_t gid;
};

struct child {
    int pidfd;
    sd_event_source *socket; /* NULL while there is no process */
    struct cpu_meter meter;
};

struct child_launch {
    const char *command;
    const char *operand; /* may be NULL */
    char *const *environment;
    sd_event_io_handler_t on_socket; /* a message has arrived, or the process has gone */
    void *data;
};

int child_start(sd_event *event, const struct child_program *program,
                const struct child_launch *launch, struct child *out);

/* Kills the child, if there is one. It may be stuck in a file system, so the event loop reaps it
 * and this does not wait. */
void child_end(struct child *child);

/* In the child: become that user if root, and give up every capability for good. */
int child_drop_privileges(const char *name, uid_t uid, gid_t gid, struct error *error);
