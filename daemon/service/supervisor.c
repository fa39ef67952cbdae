/* Starts the server's process with its descriptors, restarts it, and stops it. */
#include "service/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "service/server_fds.h"

enum {
    FD_COUNT = SERVER_FD_END - SERVER_FD_LISTEN,
    RESTART_DELAY_US = 1000000,
    RETRY_DELAY_US = 10000000, /* after one that could not start */
    STOP_PATIENCE_MS = 5000,
};

struct supervisor {
    struct supervisor_options options;
    sd_event *event;
    sd_event_source *watch; /* the server's exit, or the time to start it again */
    sd_event_source *store_watch;
    pid_t pid;
    unsigned restarts;
};

/* O_PATH, because closing any other descriptor of the store would drop this process's locks. */
static int open_store_file(const struct supervisor_options *options, const char *suffix)
{
    g_autofree char *path = g_strconcat(options->db_path, suffix, NULL);
    AUTO_FD fd = open(path, O_PATH | O_CLOEXEC);
    g_autofree char *handle = g_strdup_printf("/proc/self/fd/%d", fd);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) || chown(handle, -1, options->account.gid) ||
        chmod(handle, (status.st_mode & ACCESSPERMS & ~S_IWGRP) | S_IRGRP))
        return -1;
    return g_steal_fd(&fd);
}

static int open_state_directory(const struct supervisor_options *options)
{
    g_autofree char *path = g_strconcat(options->db_path, ".server", NULL);

    mkdir(path, 0700);

    AUTO_FD fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fchown(fd, options->account.uid, options->account.gid))
        return -1;
    return g_steal_fd(&fd);
}

static int open_config(const struct supervisor_options *options)
{
    AUTO_FD fd = memfd_create("config", MFD_CLOEXEC);

    return fd < 0 || dprintf(fd, "%s", options->config_text) < 0 ? -1 : g_steal_fd(&fd);
}

static int spawn_with(struct supervisor *supervisor, const int fds[FD_COUNT], int *output_fd,
                      struct error *error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GError) cause = NULL;
    int targets[FD_COUNT];

    for (int i = 0; i < FD_COUNT; i++) {
        if (fds[i] < 0)
            return error_set(error, -EIO, "cannot share %s with the server: %m",
                             supervisor->options.db_path);
        targets[i] = SERVER_FD_LISTEN + i;
    }
    g_strv_builder_add_many(builder, "/proc/self/exe", "pilotlight", SERVER_COMMAND, NULL);
    g_strv_builder_addv(builder, (const char **)supervisor->options.flags);

    g_auto(GStrv) words = g_strv_builder_end(builder);
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)words, NULL,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
                                          NULL, NULL, -1, -1, -1, fds, targets, FD_COUNT,
                                          &supervisor->pid, NULL, output_fd, NULL, &cause))
        return error_set(error, -ECHILD, "cannot start the server: %s", cause->message);
    return 0;
}

static int on_exit_of_server(sd_event_source *source, const siginfo_t *info, void *data);

/* A corrupt store is renamed and a new one made, for which the server needs new descriptors. */
static int on_store_moved(sd_event_source *source, const struct inotify_event *event, void *data)
{
    const struct supervisor *supervisor = data;

    if (supervisor->pid)
        kill(supervisor->pid, SIGTERM);
    return 0;
}

static int spawn(struct supervisor *supervisor, int *output_fd, struct error *error)
{
    const struct supervisor_options *options = &supervisor->options;
    AUTO_FD db = open_store_file(options, "");
    AUTO_FD wal = open_store_file(options, "-wal");
    AUTO_FD shm = open_store_file(options, "-shm");
    AUTO_FD state = open_state_directory(options);
    AUTO_FD config = open_config(options);
    const int fds[FD_COUNT] = {
        options->listen_fd, options->control_fd, db, wal, shm, state, config,
    };
    int result = spawn_with(supervisor, fds, output_fd, error);

    if (result)
        return result;
    cpu_meter_follow(options->meter, supervisor->pid);
    supervisor->store_watch = sd_event_source_disable_unref(supervisor->store_watch);
    if (sd_event_add_inotify(supervisor->event, &supervisor->store_watch, options->db_path,
                             IN_MOVE_SELF, on_store_moved, supervisor) < 0)
        log_debug("cannot watch %s", options->db_path);
    supervisor->watch = sd_event_source_disable_unref(supervisor->watch);
    result = sd_event_add_child(supervisor->event, &supervisor->watch, supervisor->pid, WEXITED,
                                on_exit_of_server, supervisor);
    return result < 0 ? error_set(error, result, "cannot watch the server: %s", strerror(-result))
                      : 0;
}

static int on_restart_due(sd_event_source *source, uint64_t now_us, void *data)
{
    struct supervisor *supervisor = data;
    AUTO_FD output_fd = -1;
    struct error error;

    supervisor->restarts++;
    if (spawn(supervisor, &output_fd, &error) && !supervisor->pid) {
        log_error("%s", error.message);
        sd_event_source_set_time_relative(source, RETRY_DELAY_US);
        sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
    }
    return 0;
}

static int on_exit_of_server(sd_event_source *source, const siginfo_t *info, void *data)
{
    struct supervisor *supervisor = data;
    bool exited = info->si_code == CLD_EXITED;

    /* A clean exit is no cause for a warning: it follows a SIGTERM, which the collector may be
     * about to get too. */
    if (!exited || info->si_status)
        log_warning("the server ended with %s %d; starting it again", exited ? "status" : "signal",
                    info->si_status);
    cpu_meter_follow(supervisor->options.meter, 0);
    supervisor->pid = 0;
    supervisor->watch = sd_event_source_unref(supervisor->watch);
    return sd_event_add_time_relative(supervisor->event, &supervisor->watch, CLOCK_MONOTONIC,
                                      exited && info->si_status ? RETRY_DELAY_US : RESTART_DELAY_US,
                                      0, on_restart_due, supervisor);
}

int supervisor_start(const struct supervisor_options *options, sd_event *event,
                     struct supervisor **out, struct error *error)
{
    struct supervisor *supervisor = g_new0(struct supervisor, 1);
    AUTO_FD output_fd = -1;
    char ready;

    supervisor->options = *options;
    supervisor->event = event;

    int result = spawn(supervisor, &output_fd, error);
    if (!result && TEMP_FAILURE_RETRY(read(output_fd, &ready, 1)) != 1 && !options->persists)
        result = error_set(error, -ECHILD, "the server did not start");
    if (result)
        supervisor_stop(supervisor);
    else
        *out = supervisor;
    return result;
}

void supervisor_stop(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    sd_event_source_disable_unref(supervisor->watch);
    sd_event_source_disable_unref(supervisor->store_watch);
    if (supervisor->pid) {
        AUTO_FD process = pidfd_open(supervisor->pid, 0);
        struct pollfd ended = {.fd = process, .events = POLLIN};

        kill(supervisor->pid, SIGTERM);
        if (poll(&ended, 1, STOP_PATIENCE_MS) != 1)
            kill(supervisor->pid, SIGKILL);
        waitpid(supervisor->pid, NULL, 0);
    }
    g_free(supervisor);
}

unsigned supervisor_restarts(const struct supervisor *supervisor)
{
    return supervisor->restarts;
}
