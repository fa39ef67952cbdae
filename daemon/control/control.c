/* Both ends of the control socket. The collector reads only the fixed-size request; the answer is
 * JSON, which only the server parses. */
#include "control/control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/fd_passing.h"
#include "process/procfs.h"

enum {
    ANSWER_MAX_BYTES = 192 * 1024
};

/* The collector is the server's parent, and its state says why it is silent. */
static int explain_silence(struct error *error)
{
    struct procfs_stat stat = {0};
    const char *cause = "it is frozen or throttled with its cgroup, or has too much to do";

    procfs_stat(getppid(), &stat);
    if (stat.state == 'T' || stat.state == 't')
        cause = "it is stopped by a signal or a debugger";
    else if (stat.state == 'D')
        cause = "it is blocked in the kernel, most likely by a slow or frozen disk";
    else if (stat.state == 'R')
        cause = "it is short of CPU time";
    return error_set(error, -ETIMEDOUT, "the collector did not answer in time: %s", cause);
}

static int read_answer(int fd, int patience_seconds, json_t **answer, struct error *error)
{
    const struct timeval timeout = {.tv_sec = patience_seconds};
    g_autofree char *text = g_malloc(ANSWER_MAX_BYTES);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    ssize_t size = TEMP_FAILURE_RETRY(recv(fd, text, ANSWER_MAX_BYTES, 0));
    if (size < 0 && errno == EAGAIN)
        return explain_silence(error);

    json_auto_t *envelope = size > 0 ? json_loadb(text, size, 0, NULL) : NULL;
    int code = 0;
    const char *message = NULL;

    if (!json_unpack(envelope, "{s:i, s:s}", "code", &code, "error", &message))
        return error_set(error, code, "%s", message);
    if (!json_object_get(envelope, "answer"))
        return error_set(error, -EPIPE, "the collector gave no answer; see the daemon's log");
    if (answer)
        *answer = json_incref(json_object_get(envelope, "answer"));
    return 0;
}

int control_call(int control_fd, const struct control_request *request, json_t **answer,
                 struct error *error)
{
    return control_call_within(control_fd, CONTROL_PATIENCE_SECONDS, request, answer, error);
}

int control_call_within(int control_fd, int patience_seconds, const struct control_request *request,
                        json_t **answer, struct error *error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_set(error, error_from_errno(), "cannot ask the collector: %m");

    AUTO_FD ours = ends[0];
    int result = fd_passing_send(control_fd, request, sizeof(*request), ends[1], MSG_DONTWAIT);

    close(ends[1]);
    if (result == -EAGAIN) /* The socket is full of requests that it has not read. */
        return explain_silence(error);
    if (result)
        return error_set(error, -EPIPE, "cannot ask the collector: %s", strerror(-result));
    return read_answer(ours, patience_seconds, answer, error);
}

int control_receive(int control_fd, struct control_request *request)
{
    AUTO_FD answer_fd = -1;
    ssize_t size =
        fd_passing_receive(control_fd, request, sizeof(*request), &answer_fd, MSG_DONTWAIT);

    if (size < 0)
        return size;
    if (size != sizeof(*request) || answer_fd < 0 || request->verb >= CONTROL_VERB_COUNT ||
        !memchr(request->source, 0, sizeof(request->source)))
        return -EBADMSG;
    return g_steal_fd(&answer_fd);
}

static void send_envelope(int answer_fd, json_t *envelope)
{
    char *text = json_dumps(envelope, JSON_COMPACT);

    if (text)
        fd_passing_send(answer_fd, text, strlen(text), -1, MSG_DONTWAIT);
    free(text);
    json_decref(envelope);
    close(answer_fd);
}

void control_answer(int answer_fd, json_t *answer)
{
    send_envelope(answer_fd, json_pack("{s:o}", "answer", answer ? answer : json_object()));
}

void control_refuse(int answer_fd, int code, const struct error *error)
{
    send_envelope(answer_fd, json_pack("{s:i, s:s}", "code", code, "error", error->message));
}
