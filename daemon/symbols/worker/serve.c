/* Receives requests in the symbol worker, and runs the handler for each type. */
#include "symbols/worker/serve.h"

#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/fd_passing.h"
#include "symbols/worker/parsed_cache.h"
#include "symbols/worker/rows.h"

enum {
    IDLE_TICK_MS = 5000
};

struct worker_call {
    struct {
        struct request_header header;
        union {
            struct question questions[PROTOCOL_MAX_QUESTIONS];
            char text[PROTOCOL_MAX_REQUEST_BYTES];
        };
    } request;
    size_t body_bytes;
    int fds[PROTOCOL_MAX_FDS]; /* -1 past the last */
    struct parsed_cache *cache;
    GByteArray *reply;
    uint32_t reply_flags;
};

static struct parsed *parsed_of(struct worker_call *call)
{
    struct parsed *parsed =
        parsed_cache_get(call->cache, call->request.header.key, clock_monotonic_ns());

    if (!parsed->binary && !parsed->kernel && !parsed->jit && !parsed->script)
        call->reply_flags |= REPLY_PARSED;
    return parsed;
}

static struct binary *binary_of(struct worker_call *call)
{
    struct parsed *parsed = parsed_of(call);

    if (!parsed->binary)
        parsed->binary = binary_new();
    return parsed->binary;
}

static size_t question_count(const struct worker_call *call)
{
    return MIN(call->body_bytes / sizeof(struct question), PROTOCOL_MAX_QUESTIONS);
}

static int describe(struct worker_call *call)
{
    g_autoptr(Elf) elf = elf_file_open(call->fds[PART_MAIN]);
    g_autofree struct file_description *description = g_new0(struct file_description, 1);

    if (!elf)
        return -ENOEXEC;
    elf_file_describe(elf, description);
    g_byte_array_append(call->reply, (const guint8 *)description, sizeof(*description));
    return 0;
}

static int choose(struct worker_call *call)
{
    g_autoptr(Elf) elf = elf_file_open(call->fds[PART_MAIN]);
    g_autofree struct debug_choice *choice = g_new0(struct debug_choice, 1);

    for (size_t i = 1; elf && !choice->id && i < call->request.header.fd_count; i++) {
        g_autoptr(Elf) debug = elf_file_open(call->fds[i]);

        if (!debug || !elf_file_matches_debug(elf, debug))
            continue;
        choice->id = elf_file_content_id(debug);
        choice->index = i - 1;
        choice->may_be_split = elf_file_may_be_split(debug);
        elf_file_supplement_link(debug, &choice->supplement);
    }
    g_byte_array_append(call->reply, (const guint8 *)choice, sizeof(*choice));
    return 0;
}

static int build_rows(struct worker_call *call)
{
    const bool with_debug = !(call->request.header.flags & REQUEST_WITHOUT_DWARF);
    g_autoptr(Elf) elf = elf_file_open(call->fds[PART_MAIN]);
    g_autoptr(Elf) debug = with_debug ? elf_file_open(call->fds[PART_DEBUG]) : NULL;
    GArray *rows = rows_build(elf, debug);
    const size_t size_bytes = rows->len * sizeof(struct unwind_row);

    g_byte_array_unref(call->reply);
    call->reply = g_byte_array_new_take((guint8 *)g_array_free(rows, FALSE), size_bytes);
    return 0;
}

static int find(struct worker_call *call)
{
    struct cursor text = cursor_over(call->request.text, call->body_bytes);
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();

    while (cursor_remaining(&text) > 0)
        g_ptr_array_add(patterns, (char *)cursor_string(&text));
    binary_find(binary_of(call), call->fds, patterns, call->reply);
    return 0;
}

static int name(struct worker_call *call)
{
    struct binary *binary = binary_of(call);

    if ((call->request.header.flags & REQUEST_OFFERS_SPLIT) &&
        binary_want_split(binary, call->fds, call->request.questions, question_count(call),
                          call->reply))
        call->reply_flags |= REPLY_WANTS_SPLIT;
    else
        binary_name(binary, call->fds, !(call->request.header.flags & REQUEST_WITHOUT_DWARF),
                    call->request.questions, question_count(call), call->reply);
    if (binary_holds_files(binary))
        call->reply_flags |= REPLY_HOLDS_FILE;
    return 0;
}

static int add_split(struct worker_call *call)
{
    binary_add_split(binary_of(call), call->fds, call->request.header.fd_count);
    return 0;
}

static int name_kernel(struct worker_call *call)
{
    struct parsed *parsed = parsed_of(call);
    struct naming naming = {0};

    if (!parsed->kernel) {
        g_autoptr(FILE) text = fdopen(call->fds[0], "r");

        if (!text)
            return error_from_errno();
        call->fds[0] = -1;
        parsed->kernel = kallsyms_read(text);
    }
    if (kallsyms_hidden(parsed->kernel))
        call->reply_flags |= REPLY_HIDDEN;
    for (size_t i = 0; i < question_count(call); i++) {
        kallsyms_name(parsed->kernel, call->request.questions[i].address, &naming);
        naming_write(&naming, call->reply);
        naming_clear(&naming);
    }
    return 0;
}

static int name_jit(struct worker_call *call)
{
    const struct question *questions = call->request.questions;
    struct parsed *parsed = parsed_of(call);
    struct naming naming = {0};

    if (!parsed->jit)
        parsed->jit = jit_log_new(call->request.header.flags & REQUEST_JITDUMP);
    for (size_t i = 0; i < question_count(call); i++) {
        if (i == 0 || questions[i].time_ns != questions[i - 1].time_ns)
            jit_log_follow(parsed->jit, call->fds[0], questions[i].time_ns);
        jit_log_name(parsed->jit, call->fds[0], questions[i].address, &naming);
        naming_write(&naming, call->reply);
        naming_clear(&naming);
    }
    call->reply_flags |= REPLY_HOLDS_FILE;
    return 0;
}

static int name_script(struct worker_call *call)
{
    struct parsed *parsed = parsed_of(call);
    struct naming naming = {0};

    if (!parsed->script)
        parsed->script = source_map_read(call->fds[0]);
    for (size_t i = 0; i < question_count(call); i++) {
        source_map_name(parsed->script, call->request.questions[i].address, &naming);
        naming_write(&naming, call->reply);
        naming_clear(&naming);
    }
    return 0;
}

static int release(struct worker_call *call)
{
    parsed_cache_release(call->cache, call->request.header.key);
    return 0;
}

static int (*const handlers[REQUEST_TYPE_COUNT])(struct worker_call *) = {
    [REQUEST_DESCRIBE] = describe,
    [REQUEST_CHOOSE] = choose,
    [REQUEST_ROWS] = build_rows,
    [REQUEST_FIND] = find,
    [REQUEST_NAME] = name,
    [REQUEST_NAME_KERNEL] = name_kernel,
    [REQUEST_NAME_JIT] = name_jit,
    [REQUEST_ADD_SPLIT] = add_split,
    [REQUEST_NAME_SCRIPT] = name_script,
    [REQUEST_RELEASE] = release,
};

static int receive(int socket_fd, struct worker_call *call)
{
    const struct request_header *header = &call->request.header;
    AUTO_FD stray = -1;
    ssize_t length =
        fd_passing_receive(socket_fd, &call->request, sizeof(call->request), &stray, 0);
    char byte;

    if (length <= 0)
        return length < 0 ? (int)length : -EPIPE;
    if ((size_t)length < sizeof(*header) || header->type >= REQUEST_TYPE_COUNT ||
        header->fd_count > PROTOCOL_MAX_FDS)
        return -EPROTO;
    call->body_bytes = length - sizeof(*header);
    for (size_t i = 0; i < header->fd_count; i++)
        if (fd_passing_receive(socket_fd, &byte, 1, &call->fds[i], 0) != 1)
            return -EPIPE;
    return 0;
}

static int answer(int socket_fd, struct worker_call *call)
{
    struct reply_header header = {handlers[call->request.header.type](call)};
    AUTO_FD body = -1;

    /* Before the reply: once the client has it, it may count on the files being closed. */
    for (size_t i = 0; i < PROTOCOL_MAX_FDS; i++)
        fd_close(&call->fds[i]);
    header.flags = call->reply_flags;
    if (header.status == 0 && call->reply->len > 0) {
        body = sealed_memory_new(call->reply->data, call->reply->len);
        header.status = MIN(body, 0);
    }
    return fd_passing_send(socket_fd, &header, sizeof(header), body, 0);
}

static int serve_one(int socket_fd, struct parsed_cache *cache)
{
    struct worker_call call = {.cache = cache, .reply = g_byte_array_new()};

    memset(call.fds, -1, sizeof(call.fds));

    int result = receive(socket_fd, &call);

    if (result == 0)
        result = answer(socket_fd, &call);
    g_byte_array_unref(call.reply);
    return result;
}

int worker_serve(int socket_fd)
{
    struct parsed_cache *cache = parsed_cache_new();
    /* An empty reply says that the worker is ready. */
    int result =
        fd_passing_send(socket_fd, &(struct reply_header){0}, sizeof(struct reply_header), -1, 0);

    while (result == 0) {
        if (poll(&(struct pollfd){socket_fd, POLLIN}, 1, IDLE_TICK_MS) > 0)
            result = serve_one(socket_fd, cache);
        parsed_cache_trim(cache, clock_monotonic_ns());
    }
    parsed_cache_free(cache);
    return result == -EPIPE || result == -ECONNRESET ? 0 : result;
}
