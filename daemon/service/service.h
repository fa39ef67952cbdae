/* The running daemon: the store, the collector and the server's process on one event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "service/address.h"
#include "service/settings.h"

struct service {
    struct store_writer *writer;
    struct symbolizer *symbolizer;
    struct collector *collector;
    struct supervisor *supervisor;
    sd_event_source *requests;
    int listen_fd;
    int control_fds[2]; /* the collector's end, and the server's */
    const char *db_path;
    struct address address;
    char *login_link;
};

struct service_configuration {
    struct daemon_settings settings;
    struct arguments arguments;
    /* The service has already run with these settings. If the server now fails to start, as when
     * its certificate was replaced by a bad one, collection goes on and the server is retried. */
    bool has_worked;
};

/* Samples are being taken and served when this returns. `configuration` and `event` must outlive
 * the service. Call service_stop() whether it succeeds or not. */
int service_start(struct service *service, const struct service_configuration *configuration,
                  sd_event *event, struct error *error);

/* Writes the open bucket. Call it from outside the loop. */
void service_stop(struct service *service);

/* Answers the server's requests from now on. */
int service_answer_requests(struct service *service, sd_event *event);
