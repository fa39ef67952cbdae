/* Names targets, and judges them by the call and the socket's state. */
#include "collect/threads/wait_targets.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>

#include "base/clock.h"

/* A client that sent nothing for this long before it began to wait is listening, not asking. */
#define REQUEST_AGE_NS (2 * NS_PER_SECOND)
#define ANSWER_NS (10 * NS_PER_SECOND)

enum {
    UNIX_PATH_BYTES = 108
};

static void name_path(const struct wait_target *target, struct named_object *out)
{
    size_t end = MIN(target->text_bytes, TARGET_TEXT_BYTES);
    char *next = g_stpcpy(out->name, target->flags & TARGET_PATH_IS_CUT ? "..." : end ? "" : "/");

    while (end > 0) {
        const char *before = memrchr(target->text, '\0', end - 1);
        size_t start = before ? before + 1 - target->text : 0;

        *next++ = '/';
        next = mempcpy(next, target->text + start, end - 1 - start);
        end = start;
    }
    *next = '\0';
    g_snprintf(out->detail, sizeof(out->detail), "%.*s", TARGET_DEVICE_BYTES, target->device);
}

static void name_peer(const struct wait_target *target, struct named_object *out)
{
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN] = "*";

    memcpy(&address, target->address, sizeof(address));
    bool is_mapped = target->type == TARGET_IPV6 && IN6_IS_ADDR_V4MAPPED(&address);
    bool is_v6 = target->type == TARGET_IPV6 && !is_mapped && !(target->flags & TARGET_ACCEPTED);

    if (!(target->flags & TARGET_ACCEPTED))
        inet_ntop(is_v6 ? AF_INET6 : AF_INET, target->address + (is_mapped ? 12 : 0), text,
                  sizeof(text));
    g_snprintf(out->name, sizeof(out->name), is_v6 ? "[%s]:%u" : "%s:%u", text, target->port);
}

/* A name that begins with a NUL is abstract, and is written with `@`, as `ss` does. */
static void name_unix_socket(const struct wait_target *target, struct named_object *out)
{
    int length = (int)MIN(target->text_bytes, UNIX_PATH_BYTES);
    bool is_abstract = !*target->text;

    g_snprintf(out->name, sizeof(out->name), "%s%.*s", is_abstract ? "@" : "", length - is_abstract,
               target->text + is_abstract);
}

/* The number of a pipe is new for each one. That of its descriptor mostly is not. */
static void name_pipe(const struct wait_target *target, const char *kind, struct named_object *out)
{
    static const char *const streams[] = {"stdin", "stdout", "stderr"};

    out->object.type = OBJECT_PIPE;
    if (target->call == CALL_EPOLL)
        g_strlcpy(out->name, kind, sizeof(out->name));
    else if (target->argument < G_N_ELEMENTS(streams))
        g_strlcpy(out->name, streams[target->argument], sizeof(out->name));
    else
        g_snprintf(out->name, sizeof(out->name), "%s %u", kind, target->argument);
}

static bool is_socket_pair(const struct wait_target *target)
{
    return target->type == TARGET_UNIX && !target->text_bytes;
}

void wait_target_name(const struct wait_target *target, struct named_object *out)
{
    out->object = (struct wait_object){OBJECT_SOCKET, out->name, out->detail};
    *out->detail = '\0';
    if (target->type == TARGET_FILE || target->type == TARGET_DEVICE ||
        target->type == TARGET_FIFO) {
        name_path(target, out);
        out->object.type = target->call == CALL_FILE_LOCK ? OBJECT_LOCK
                           : target->type == TARGET_FIFO  ? OBJECT_PIPE
                                                          : OBJECT_FILE;
    } else if (target->type == TARGET_PIPE || is_socket_pair(target)) {
        name_pipe(target, target->type == TARGET_PIPE ? "pipe" : "socket pair", out);
    } else if (wait_target_is_socket(target)) {
        (target->type == TARGET_UNIX ? name_unix_socket : name_peer)(target, out);
        out->object.detail = target->flags & TARGET_ACCEPTED ? OBJECT_ACCEPTED : "";
    } else if (target->type == TARGET_CHILD) {
        g_snprintf(out->name, sizeof(out->name), "%.*s", COMM_BYTES, target->text);
        out->object.type = OBJECT_PROCESS;
    } else {
        out->object.name = NULL;
    }
}

/* Where nothing shows that a thread asked for what it waits for, it may be a supervisor or a
 * subscriber. Those wait for long, or for ever. */
static bool has_ended_soon(const struct wait_record *record)
{
    const struct wait_detail *wait = &record->sample.wait;

    return record->sample.header.type == RECORD_WAIT && !(record->target.flags & TARGET_IS_OLDER) &&
           wait->woken_ns - wait->start_ns < ANSWER_NS;
}

/* Only TCP records when it sent. A client that polls for other things too is an event loop. */
static bool awaits_answer(const struct wait_record *record)
{
    const struct wait_target *target = &record->target;

    if (!wait_target_is_socket(target) || target->flags & TARGET_ACCEPTED || is_socket_pair(target))
        return false;
    if (!target->sent_ns)
        return !(target->flags & TARGET_AMONG_OTHERS) && has_ended_soon(record);
    if (target->flags & TARGET_IS_OLDER)
        return target->flags & TARGET_UNANSWERED;
    return target->sent_ns + REQUEST_AGE_NS > record->sample.wait.start_ns;
}

enum wait_purpose wait_target_purpose(const struct wait_record *record)
{
    const struct wait_target *target = &record->target;

    switch (target->call) {
    case CALL_ACCEPT:
    case CALL_EPOLL:
        return PURPOSE_IDLE;
    case CALL_WRITE:
    case CALL_CONNECT:
    case CALL_FILE:
    case CALL_FILE_LOCK:
        return PURPOSE_STALLED;
    case CALL_CHILD:
        return !(target->flags & TARGET_ANY_CHILD) && has_ended_soon(record) ? PURPOSE_STALLED
                                                                             : PURPOSE_UNKNOWN;
    default:
        return awaits_answer(record) ? PURPOSE_STALLED : PURPOSE_UNKNOWN;
    }
}
