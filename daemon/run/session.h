/* One short run of the collector, over a few processes and into a private store.
 *
 * Order of calls: open, watch each process, wait, stop, then read the store, and free. Opening
 * blocks the signals that would end us, so fork the command before it. */
#pragma once

#include "base/error.h"
#include "collect/collector.h"

#include <glib.h>

struct session;

/* Why session_wait() returned. */
enum session_wakeup {
    SESSION_TIMED_OUT,
    SESSION_PROCESSES_ENDED,
    SESSION_SIGNALLED
};

struct session_signal {
    int number;
    bool is_from_terminal; /* and so it reached the command as well */
};

/* The scope and the bucket of `options` are the session's to set. */
int session_open(struct collector_options options, struct session **session, struct error *error);

/* Reads a large program, such as node, before it starts. That takes about a second of CPU, for
 * which the program would compete, and a short run would be over before its names could be read. */
void session_preload(struct session *session, const char *program);

/* Profiles a process and its descendants from now on. */
int session_watch(struct session *session, pid_t pid, struct error *error);

/* Collects until the monotonic `deadline_ns`, the end of every watched process, or a signal. */
enum session_wakeup session_wait(struct session *session, int64_t deadline_ns,
                                 struct session_signal *received);

struct collector *session_collector(const struct session *session);

/* Goes on until every sample so far has its names. */
void session_await_names(struct session *session);

/* Completes and closes the store. */
void session_stop(struct session *session);

/* The private directory, and the store in it. */
const char *session_directory(const struct session *session);
const char *session_store(const struct session *session);

/* Removes the directory, and lets signals end us again. */
void session_free(struct session *session);
typedef struct session Session;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)
