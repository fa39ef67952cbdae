/* Builds a collector as the daemon does, without the server, and runs its event loop. */
#include "run/session.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/priority.h"
#include "collect/kernel/features.h"
#include "store/writer.h"
#include "symbols/symbolizer.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>

/* Long enough that a sample which waits for a large file's names still finds its bucket open. */
#define BUCKET_NS (10 * NS_PER_SECOND)
#define PRELOAD_MIN_BYTES (32 << 20)
#define PRELOAD_MAX_NS (10 * NS_PER_SECOND)
#define MAX_STORE_BYTES (UINT64_C(2) << 30)

static const int handled_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

struct session {
    sd_event *event;
    struct store_writer *writer;
    struct symbolizer *symbolizer;
    struct collector *collector;
    char *directory;
    char *store;
    sigset_t old_mask;
    sigset_t blocked;
    unsigned live_processes;
    struct session_signal received;
};

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    struct session *session = context;

    session->received = (struct session_signal){(int)info->ssi_signo, info->ssi_code == SI_KERNEL};
    return 0;
}

static int on_process_end(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct session *session = context;

    session->live_processes--;
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int open_loop(struct session *session, struct error *error)
{
    sigemptyset(&session->blocked);
    sigaddset(&session->blocked, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++)
        sigaddset(&session->blocked, handled_signals[i]);
    sigprocmask(SIG_BLOCK, &session->blocked, &session->old_mask);

    int result = sd_event_new(&session->event);
    for (size_t i = 0; i < G_N_ELEMENTS(handled_signals) && result >= 0; i++)
        result = sd_event_add_signal(session->event, NULL, handled_signals[i], on_signal, session);
    return result < 0
               ? error_set(error, result, "cannot make an event loop: %s", g_strerror(-result))
               : 0;
}

static int open_store(struct session *session, struct error *error)
{
    g_autoptr(GError) failure = NULL;

    session->directory = g_dir_make_tmp("pilotlight-XXXXXX", &failure);
    if (!session->directory)
        return error_set(error, -EIO, "%s; set TMPDIR to a place with room", failure->message);
    session->store = g_build_filename(session->directory, "profiles.db", NULL);
    const struct store_options options = {
        .path = session->store, .bucket_ns = BUCKET_NS, .max_bytes = MAX_STORE_BYTES};
    return store_writer_open(&options, &session->writer, error);
}

int session_open(struct collector_options options, struct session **session, struct error *error)
{
    g_autoptr(Session) opened = g_new0(struct session, 1);
    const struct symbolizer_options defaults = {0};

    priority_raise();
    options.scope_only = true;
    options.eager = true;
    options.bucket_ns = BUCKET_NS;
    int result = open_loop(opened, error) ?: features_check(error) ?: open_store(opened, error);
    result = result ?: symbolizer_new(opened->event, &defaults, &opened->symbolizer, error);
    result = result
                 ?: collector_open(&options, opened->event, opened->writer, opened->symbolizer,
                                   &opened->collector, error);
    if (result == 0)
        *session = g_steal_pointer(&opened);
    return result;
}

void session_preload(struct session *session, const char *program)
{
    g_autofree char *found = g_find_program_in_path(program);
    g_autofree char *path = found ? realpath(found, NULL) : NULL;
    int64_t deadline_ns = clock_monotonic_ns() + PRELOAD_MAX_NS;
    struct stat status;

    if (!path || stat(path, &status) < 0 || status.st_size < PRELOAD_MIN_BYTES)
        return;

    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_FD root_fd = open("/", O_PATH | O_CLOEXEC);

    if (fd < 0)
        return;

    struct symbol_file *file =
        symbol_file_open(session->symbolizer, &(struct file_source){fd, root_fd, path});

    while (!collector_preload(session->collector, file) && !session->received.number &&
           clock_monotonic_ns() < deadline_ns && sd_event_run(session->event, G_USEC_PER_SEC) >= 0)
        continue;
    symbol_file_unref(file);
    /* It was meant for the command, and is acted on once that runs. */
    if (session->received.number)
        kill(getpid(), session->received.number);
}

int session_watch(struct session *session, pid_t pid, struct error *error)
{
    AUTO_FD pidfd = pidfd_open(pid, 0);
    sd_event_source *source = NULL;

    if (pidfd < 0)
        return error_set(error, error_from_errno(), "cannot watch process %d: %m", pid);
    int result = sd_event_add_io(session->event, &source, pidfd, EPOLLIN, on_process_end, session);
    if (result < 0)
        return error_set(error, result, "cannot watch process %d: %s", pid, g_strerror(-result));
    g_steal_fd(&pidfd);
    sd_event_source_set_io_fd_own(source, true);
    sd_event_source_set_floating(source, true);
    sd_event_source_unref(source);
    session->live_processes++;
    return collector_add_pid(session->collector, pid, error);
}

enum session_wakeup session_wait(struct session *session, int64_t deadline_ns,
                                 struct session_signal *received)
{
    session->received.number = 0;
    while (session->live_processes > 0 && !session->received.number) {
        int64_t left_ns = deadline_ns - clock_monotonic_ns();
        if (left_ns <= 0)
            return SESSION_TIMED_OUT;
        if (sd_event_run(session->event, MIN(left_ns, NS_PER_MINUTE) / NS_PER_US + 1) < 0)
            break;
    }
    *received = session->received;
    return received->number ? SESSION_SIGNALLED : SESSION_PROCESSES_ENDED;
}

struct collector *session_collector(const struct session *session)
{
    return session->collector;
}

static void note_flushed(void *is_flushed, int result)
{
    *(bool *)is_flushed = true;
}

/* A flush waits only a short time for names, since a daemon can be asked again later. A session
 * writes its results once, so this waits for all of them. */
void session_await_names(struct session *session)
{
    uint64_t now_ns = clock_monotonic_ns();
    bool is_flushed = false;

    collector_flush(session->collector, note_flushed, &is_flushed);
    while (!is_flushed || collector_awaits_names(session->collector, now_ns))
        if (sd_event_run(session->event, UINT64_MAX) < 0)
            collector_pause(session->collector);
}

void session_stop(struct session *session)
{
    g_clear_pointer(&session->collector, collector_close);
    g_clear_pointer(&session->symbolizer, symbolizer_free);
    g_clear_pointer(&session->writer, store_writer_close);
    g_clear_pointer(&session->event, sd_event_unref);
    priority_restore();
}

const char *session_directory(const struct session *session)
{
    return session->directory;
}

const char *session_store(const struct session *session)
{
    return session->store;
}

void session_free(struct session *session)
{
    g_autoptr(GDir) directory = session->directory ? g_dir_open(session->directory, 0, NULL) : NULL;

    session_stop(session);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(session->directory, name, NULL);
        g_unlink(path);
    }
    if (session->directory)
        g_rmdir(session->directory);
    /* Discard a Ctrl-C that came while the results were being written: we are stopping anyway. */
    while (sigtimedwait(&session->blocked, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &session->old_mask, NULL);
    g_free(session->directory);
    g_free(session->store);
    g_free(session);
}
