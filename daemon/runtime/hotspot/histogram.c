/* Speaks HotSpot's attach protocol.
 *
 * A JVM listens on /tmp/.java_pidPID once it has had SIGQUIT while /tmp/.attach_pidPID exists. It
 * answers only its own user. The calling thread becomes that user first, so nothing that the JVM's
 * owner puts in /tmp is touched with our rights. */
#include "runtime/hotspot/histogram.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "process/procfs.h"
#include "runtime/hotspot/names.h"

enum {
    LISTENER_PATIENCE_MS = 6000,
    LISTENER_POLL_MS = 20,
    ANSWER_PATIENCE_MS = 300 * 1000,
    /* The largest classes come first, so these cut only the smallest. */
    MAX_ANSWER_BYTES = 1 << 20,
    MAX_CLASSES = 4096
};

struct attach_target {
    pid_t pid;
    int pidfd;
    int cancel_fd;
    int tmp_fd;
    struct procfs_status status;
};

/* A line is "   1:   1234   56789  [B (java.base@17)". */
static void parse_line(const char *line, GHashTable *types)
{
    char *next;
    uint64_t rank = g_ascii_strtoull(line, &next, 10);

    if (!rank || *next != ':')
        return;

    uint64_t count = g_ascii_strtoull(next + 1, &next, 10);
    uint64_t bytes = g_ascii_strtoull(next, &next, 10);

    next += strspn(next, " ");

    g_autofree char *spelt = g_utf8_make_valid(next, (gssize)strcspn(next, " "));
    char *address = strstr(spelt, "/0x");

    if (!*spelt || count > UINT64_C(1) << 44 || bytes > UINT64_C(1) << 44)
        return;
    /* A hidden class has another mark before its address here than in its own name. */
    if (address)
        *address = '+';

    g_autofree char *name = java_type_name(spelt);
    struct runtime_type_total *total = g_hash_table_lookup(types, name);

    if (!total)
        g_hash_table_insert(types, g_steal_pointer(&name),
                            total = g_new0(struct runtime_type_total, 1));
    total->count += count;
    total->bytes += bytes;
}

GHashTable *histogram_parse(const char *text)
{
    GHashTable *types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    for (const char *end; (end = strchr(text, '\n')) && g_hash_table_size(types) < MAX_CLASSES;
         text = end + 1) {
        g_autofree char *line = g_strndup(text, end - text);

        parse_line(line, types);
    }
    return types;
}

static int open_tmp(pid_t pid)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    AUTO_FD root = procfs_open(procfs_live_thread(pid), "root", O_PATH);

    return root < 0 ? -1 : (int)syscall(SYS_openat2, root, "/tmp", &how, sizeof(how));
}

/* The C library's calls would change every thread. */
static bool become_user(const struct procfs_status *status)
{
    return syscall(SYS_setgroups, 0, NULL) == 0 &&
           syscall(SYS_setresgid, -1, status->gid, -1) == 0 &&
           syscall(SYS_setresuid, -1, status->uid, -1) == 0;
}

/* Returns -1 unless it is the JVM itself that listens. */
static int connect_to(const struct attach_target *target)
{
    g_autofree char *name = g_strdup_printf(".java_pid%d", target->status.namespace_pid);
    AUTO_FD handle = openat(target->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = {AF_UNIX};
    struct ucred peer;
    socklen_t peer_bytes = sizeof(peer);

    g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", handle);
    if (handle < 0 || fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) < 0 || peer.pid != target->pid)
        return -1;
    return g_steal_fd(&fd);
}

/* Without a handler, the signal would end the process. */
static bool catches_quit(pid_t pid)
{
    g_autofree char *status = procfs_read(pid, "status");
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;

    return line && g_ascii_strtoull(line + strlen("\nSigCgt:"), NULL, 16) & 1U << (SIGQUIT - 1);
}

/* HotSpot starts this thread once it can act on the signal, and never under -Xrs, where a handler
 * is the program's own. The kernel cuts the name short. */
static bool has_signal_dispatcher(pid_t pid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);

    for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
        g_autofree char *name = procfs_read((pid_t)strtol(tid, NULL, 10), "comm");

        if (name && g_str_has_prefix(name, "Signal Dispatch"))
            return true;
    }
    return false;
}

/* Returns false if the wait was cancelled or the JVM has ended. `fd` may be -1. */
static bool wait_for(const struct attach_target *target, int fd, int patience_ms)
{
    struct pollfd fds[] = {{fd, POLLIN}, {target->cancel_fd, POLLIN}, {target->pidfd, POLLIN}};
    int ready = TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), patience_ms));

    return fd < 0 ? ready == 0 : fds[0].revents != 0;
}

static int start_listener(const struct attach_target *target)
{
    g_autofree char *name = g_strdup_printf(".attach_pid%d", target->status.namespace_pid);
    AUTO_FD file = openat(target->tmp_fd, name,
                          O_CREAT | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int fd = -1;

    if (file < 0)
        return -1;
    if (pidfd_send_signal(target->pidfd, SIGQUIT, NULL, 0) == 0) {
        for (int waited_ms = 0;
             fd < 0 && waited_ms < LISTENER_PATIENCE_MS && wait_for(target, -1, LISTENER_POLL_MS);
             waited_ms += LISTENER_POLL_MS)
            fd = connect_to(target);
    }
    unlinkat(target->tmp_fd, name, 0);
    return fd;
}

/* A request is a version, a command and three arguments. The answer begins with a status. */
static char *ask(const struct attach_target *target, int fd)
{
    static const char request[] = "1\0inspectheap\0-live\0\0";
    g_autoptr(GString) text = g_string_new(NULL);
    char piece[4096];

    if (send(fd, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request))
        return NULL;
    while (wait_for(target, fd, ANSWER_PATIENCE_MS)) {
        ssize_t count = read(fd, piece, sizeof(piece));

        if (count <= 0 || text->len >= MAX_ANSWER_BYTES)
            return count < 0 ? NULL : g_string_free(g_steal_pointer(&text), false);
        g_string_append_len(text, piece, count);
    }
    return NULL;
}

int histogram_take(pid_t pid, int pidfd, int cancel_fd, GHashTable **types, struct error *error)
{
    AUTO_FD tmp_fd = open_tmp(pid);
    struct attach_target target = {pid, pidfd, cancel_fd, tmp_fd};
    bool can_be_signalled = catches_quit(pid) && has_signal_dispatcher(pid);

    if (tmp_fd < 0 || !procfs_status(pid, &target.status))
        return error_set(error, -ESRCH, "it has exited, or has no /tmp");
    if (!become_user(&target.status))
        return error_set(error, -EPERM, "cannot become its user to ask for a histogram: %m");

    AUTO_FD fd = connect_to(&target);

    if (fd < 0 && can_be_signalled)
        fd = start_listener(&target);
    if (fd < 0)
        return error_set(error, -ENOTSUP,
                         "the JVM does not take attach requests; it needs a /tmp that it can "
                         "write, and neither -Xrs nor -XX:+DisableAttachMechanism");

    g_autofree char *text = ask(&target, fd);
    g_autoptr(GHashTable) parsed =
        text && g_str_has_prefix(text, "0\n") ? histogram_parse(text) : NULL;

    if (!parsed || g_hash_table_size(parsed) == 0)
        return error_set(error, -EIO, "the JVM gave no class histogram");
    *types = g_steal_pointer(&parsed);
    return 0;
}
