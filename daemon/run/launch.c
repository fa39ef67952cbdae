/* Forks the profiled command, holds it before its exec, and releases it. */
#include "run/launch.h"

#include "base/cleanup.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    EXIT_BY_SIGNAL = 128
};

/* Each side sends a byte when it is ready. Then the socket closes at a successful exec, and
 * otherwise carries the errno. */
static G_NORETURN void run_child(int socket, const struct command_words *words,
                                 const struct invoker *invoker, bool output_to_stderr)
{
    int code = -invoker_become(invoker, NULL);
    char go = 0;

    for (char **setting = words->environment; *setting; setting++)
        putenv(*setting);
    if (output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    prctl(PR_SET_NAME, LAUNCH_HELD_NAME);
    if (send(socket, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(socket, &go, sizeof(go))) != sizeof(go))
        _exit(EXIT_FAILURE);
    if (code == 0) {
        execvp(words->argv[0], words->argv);
        /* Under sudo, PATH may have directories that the user cannot search. */
        code =
            errno == EACCES && invoker->is_other && !strchr(words->argv[0], '/') ? ENOENT : errno;
    }
    send(socket, &code, sizeof(code), MSG_NOSIGNAL);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

int launch_hold(const struct command_words *words, const struct invoker *invoker,
                bool output_to_stderr, struct launch *launch, struct error *error)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return error_set(error, error_from_errno(), "cannot start the command: %m");
    AUTO_FD ours = sockets[0];
    AUTO_FD theirs = sockets[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_set(error, error_from_errno(), "cannot start the command: %m");
    if (pid == 0) {
        close(ours);
        run_child(theirs, words, invoker, output_to_stderr);
    }
    /* If our parent ignored it, the kernel would discard the command's status. */
    signal(SIGCHLD, SIG_DFL);
    char ready = 0;
    if (TEMP_FAILURE_RETRY(read(ours, &ready, sizeof(ready))) != sizeof(ready))
        return error_set(error, -ECHILD, "the command's process ended before it could start");
    *launch = (struct launch){.pid = pid, .socket = g_steal_fd(&ours)};
    return 0;
}

int launch_release(struct launch *launch, const char *name, struct error *error)
{
    AUTO_FD socket = g_steal_fd(&launch->socket);
    int code = 0;

    if (send(socket, "", 1, MSG_NOSIGNAL) == 1 &&
        TEMP_FAILURE_RETRY(read(socket, &code, sizeof(code))) == sizeof(code))
        return error_set(error, -code, "cannot run %s: %s", name, g_strerror(code));
    return 0;
}

int launch_wait(struct launch *launch)
{
    int status = 0;

    fd_close(&launch->socket);
    if (TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0)) < 0)
        return EXIT_FAILURE;
    return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}
