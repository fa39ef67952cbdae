/* Starts and ends child processes, and drops their privileges. */
#include "symbols/child.h"

#include <grp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/capability.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "symbols/protocol.h"

static int spawn(const struct child_program *program, const struct child_launch *launch,
                 int socket_fd, pid_t *pid)
{
    g_autofree char *uid = g_strdup_printf("--uid=%u", program->uid);
    g_autofree char *gid = g_strdup_printf("--gid=%u", program->gid);
    const char *words[] = {"pilotlight", launch->command, uid, gid, launch->operand, NULL};
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket_fd, PROTOCOL_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    const int result =
        posix_spawn(pid, program->path, &actions, NULL, (char **)words, launch->environment);

    posix_spawn_file_actions_destroy(&actions);
    return -result;
}

int child_start(sd_event *event, const struct child_program *program,
                const struct child_launch *launch, struct child *out)
{
    int pair[2];
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_from_errno();

    AUTO_FD ours = pair[0];
    AUTO_FD theirs = pair[1];
    int result = spawn(program, launch, theirs, &pid);

    if (result < 0)
        return result;

    AUTO_FD pidfd = pidfd_open(pid, 0);

    result = pidfd < 0 ? error_from_errno()
                       : sd_event_add_io(event, &out->socket, ours, EPOLLIN, launch->on_socket,
                                         launch->data);
    if (result < 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return result;
    }
    sd_event_source_set_io_fd_own(out->socket, true);
    ours = -1;
    out->pidfd = g_steal_fd(&pidfd);
    cpu_meter_follow(&out->meter, pid);
    return 0;
}

static int reap(sd_event_source *source, int pidfd, uint32_t events, void *unused)
{
    waitid(P_PIDFD, pidfd, &(siginfo_t){0}, WEXITED | WNOHANG);
    sd_event_source_ref(source);
    sd_event_source_set_floating(source, false);
    sd_event_source_disable_unref(source);
    return 0;
}

void child_end(struct child *child)
{
    sd_event_source *reaper;

    if (!child->socket)
        return;
    cpu_meter_follow(&child->meter, 0);
    pidfd_send_signal(child->pidfd, SIGKILL, NULL, 0);
    if (sd_event_add_io(sd_event_source_get_event(child->socket), &reaper, child->pidfd, EPOLLIN,
                        reap, NULL) < 0) {
        close(child->pidfd); /* the loop has finished, and so will this process */
    } else {
        sd_event_source_set_io_fd_own(reaper, true);
        sd_event_source_set_floating(reaper, true);
        sd_event_source_unref(reaper);
    }
    child->socket = sd_event_source_disable_unref(child->socket);
}

int child_drop_privileges(const char *name, uid_t uid, gid_t gid, struct error *error)
{
    /* This works only with CAP_SETPCAP. Without it, no_new_privs still keeps the bounding set out
     * of reach. */
    for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
        cap_drop_bound(capability);
    if (geteuid() == 0 &&
        (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0))
        return error_set(error, -errno,
                         "%s cannot become user %u: %m; root needs CAP_SETUID and "
                         "CAP_SETGID for that",
                         name, uid);

    cap_t none = cap_init();
    const int result = cap_set_proc(none) < 0 ? error_from_errno() : 0;

    cap_free(none);
    if (result < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(error, -EPERM, "%s cannot give up its capabilities", name);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* These signals may go to the whole process group. The collector then still needs names for its
     * last samples, so the child must outlive them. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    return 0;
}
