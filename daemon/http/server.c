/* Connects libmicrohttpd to the routes. Each connection has a thread, so a slow query or a wait for
 * `seconds` stalls nobody else. gate.h and deadlines.h limit what those threads can cost. */
#include "http/server.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "http/deadlines.h"
#include "http/last_word.h"
#include "http/listen.h"
#include "http/query_string.h"
#include "http/routes.h"

#define QUERY_TIMEOUT_NS (20 * NS_PER_SECOND)
#define REQUEST_TIMEOUT_NS (10 * NS_PER_SECOND) /* to send a request, or the next one */
#define REPLY_TIMEOUT_NS (20 * NS_PER_SECOND)   /* to take a reply, and then for each byte: */
#define REPLY_NS_PER_BYTE (5 * NS_PER_US)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    MAX_CONNECTIONS = 512,
    REFUSED_CONNECTIONS = 64, /* accepted past the limit, only to be sent a refusal */
    REQUEST_BYTES = 64 << 10, /* for the request line and headers together */
    /* libmicrohttpd keeps a request and its reply's headers in one block, with a record for each
     * header and cookie. When the reply's do not fit, it hangs up. */
    CONNECTION_BYTES = REQUEST_BYTES + (8 << 10),
    RECORD_BYTES = 64,
    SPARE_BYTES = 1 << 10, /* for the headers that it adds, or those of a refusal */
    THREAD_STACK_BYTES = 1 << 20,
};

struct http_server {
    struct MHD_Daemon *daemon;
    struct site site;
    struct deadlines *deadlines;
    int connections; /* atomic */
    char *db_path;
    char *tls_cert;
    char *tls_key;
};

struct http_request {
    char *query;
    uint64_t mark; /* for last_word_send() */
    bool is_begun;
};

/* A reply's bytes, which count against the gate until they are sent. */
struct unsent {
    struct gate *gate;
    GString *body;
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void release_unsent(void *data)
{
    struct unsent *unsent = data;
    gate_hold(unsent->gate, -(int64_t)unsent->body->len);
    g_string_free(unsent->body, true);
    g_free(unsent);
}

static enum MHD_Result send_reply(struct http_server *server, struct exchange *exchange)
{
    GString *body = exchange->body;
    struct unsent *unsent = g_new(struct unsent, 1);
    *unsent = (struct unsent){server->site.gate, body};
    gate_hold(unsent->gate, (int64_t)body->len);
    deadlines_set(server->deadlines, exchange->socket,
                  REPLY_TIMEOUT_NS + (int64_t)body->len * REPLY_NS_PER_BYTE);

    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        body->len, body->str, release_unsent, unsent);
    if (!response) {
        release_unsent(unsent);
        return MHD_NO;
    }
    for (guint i = 0; i < exchange->headers->len; i += 2)
        MHD_add_response_header(response, exchange->headers->pdata[i],
                                exchange->headers->pdata[i + 1]);
    enum MHD_Result result = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

static bool has_body(const struct exchange *exchange)
{
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return exchange_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
           (length && !g_str_equal(length, "0"));
}

static void *on_target(void *data, const char *target, struct MHD_Connection *connection)
{
    struct http_request *request = g_new0(struct http_request, 1);
    request->query = query_string_take((char *)target);
    request->mark = last_word_mark(socket_of(connection));
    return request;
}

static size_t request_bytes(const struct exchange *exchange)
{
    struct MHD_Connection *connection = exchange->connection;
    size_t records =
        MHD_get_connection_values(connection, MHD_HEADER_KIND | MHD_COOKIE_KIND, NULL, NULL);
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
               ->header_size +
           records * RECORD_BYTES + strlen(exchange_header(exchange, MHD_HTTP_HEADER_COOKIE) ?: "");
}

static bool reply_fits(const struct exchange *exchange)
{
    size_t bytes = request_bytes(exchange) + SPARE_BYTES;
    for (guint i = 0; i < exchange->headers->len; i++)
        bytes += strlen(exchange->headers->pdata[i]) + strlen(": ");
    return bytes <= CONNECTION_BYTES;
}

static void refuse_size(struct exchange *exchange, size_t target_bytes)
{
    bool is_target = 2 * target_bytes > request_bytes(exchange);
    g_ptr_array_set_size(exchange->headers, 0);
    reply_refusal(exchange,
                  is_target ? MHD_HTTP_URI_TOO_LONG : MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                  is_target ? "the URL is too long; select with fewer or shorter values"
                            : "the headers are too large; clear this site's cookies");
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **seen)
{
    struct http_server *server = data;
    struct http_request *request = *seen;
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) parameters = g_array_new(false, false, sizeof(struct query_parameter));
    struct exchange exchange = {&server->site, connection, socket_of(connection), method,
                                path,          parameters, .headers = headers};
    /* libmicrohttpd closes the connection if we reply at its first call, so only these two refusals
     * do that. */
    bool refuses_body = has_body(&exchange);
    bool is_crowded = g_atomic_int_get(&server->connections) > MAX_CONNECTIONS;
    if (!request->is_begun && !refuses_body && !is_crowded) {
        request->is_begun = true;
        return MHD_YES;
    }

    size_t target_bytes = strlen(path) + strlen(request->query);
    bool is_too_large = request_bytes(&exchange) > REQUEST_BYTES;
    struct query_parameter parameter;
    for (char *rest = request->query; query_string_next(&rest, &parameter);)
        if (parameter.name_size)
            g_array_append_val(parameters, parameter);

    deadlines_forget(server->deadlines, exchange.socket);
    exchange.body = g_string_new("");
    if (refuses_body)
        reply_refusal(&exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                      "no route takes a body; put the parameters in the URL");
    else if (is_crowded)
        reply_failure(&exchange, -EBUSY,
                      &(struct error){"the server has too many connections; try again shortly"});
    else if (!is_too_large)
        routes_answer(&exchange);
    if (is_too_large || !reply_fits(&exchange))
        refuse_size(&exchange, target_bytes);
    return send_reply(server, &exchange);
}

static void on_completed(void *data, struct MHD_Connection *connection, void **seen,
                         enum MHD_RequestTerminationCode reason)
{
    struct http_server *server = data;
    struct http_request *request = g_steal_pointer(seen);
    if (request && reason == MHD_REQUEST_TERMINATED_WITH_ERROR && !server->site.tls)
        last_word_send(socket_of(connection), request->mark);
    if (request)
        g_free(request->query);
    g_free(request);
    deadlines_set(server->deadlines, socket_of(connection), REQUEST_TIMEOUT_NS);
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = data;
    g_atomic_int_add(&server->connections, event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1);
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        deadlines_set(server->deadlines, socket_of(connection), REQUEST_TIMEOUT_NS);
    else
        deadlines_forget(server->deadlines, socket_of(connection));
}

static struct http_server *server_new(const struct http_options *options)
{
    struct http_server *server = g_new(struct http_server, 1);
    *server = (struct http_server){
        .deadlines = deadlines_new(),
        .db_path = g_strdup(options->db_path),
        .tls_cert = g_strdup(options->tls_cert),
        .tls_key = g_strdup(options->tls_key),
    };
    server->site = (struct site){
        .source = {server->db_path, QUERY_TIMEOUT_NS, VIEW_MEMORY_BYTES, options->fleet},
        .policy.no_auth = options->settings->no_auth,
        .policy.loopback = http_is_loopback(options->listen_fd),
        .policy.allow_hosts = g_strdupv((char **)options->settings->allow_hosts->pdata),
        .gate = gate_new(),
        .prefix = http_clean_prefix(options->settings->path_prefix),
        .tls = options->tls_cert,
        .control_fd = options->control_fd,
        .push_status = options->push_status,
        .push_context = options->push_context,
    };
    if (!options->settings->no_auth)
        server->site.policy.tokens = *options->tokens;
    return server;
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int listen_fd)
{
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listen_fd},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS + REFUSED_CONNECTIONS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES},
        {MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES},
        {server->site.tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, server->tls_cert},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (server->site.tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_END);
}

static int check_options(const struct http_options *options, struct error *error)
{
    if (!options->tls_cert != !options->tls_key)
        return error_set(error, -EINVAL, "TLS needs both --tls-cert and --tls-key");
    /* The prefix goes into pages and headers as it is. */
    const char *prefix = options->settings->path_prefix ?: "";
    if (prefix[strspn(prefix, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/-._~")])
        return error_set(error, -EINVAL, "--path-prefix: use letters, digits and / - . _ ~ only");
    return 0;
}

int http_server_start(const struct http_options *options, struct http_server **server,
                      struct error *error)
{
    int result = check_options(options, error);
    if (result < 0) {
        close(options->listen_fd);
        return result;
    }

    struct http_server *made = server_new(options);
    made->daemon = start_daemon(made, options->listen_fd);
    if (!made->daemon) {
        http_server_stop(made);
        return error_set(error, -EINVAL, "the HTTP server cannot start%s",
                         options->tls_cert ? ": --tls-cert and --tls-key must be a PEM certificate "
                                             "and its unencrypted PEM key"
                                           : "; check the limits on threads and open files");
    }
    *server = made;
    return 0;
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    gate_close(server->site.gate);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    deadlines_free(server->deadlines);
    gate_free(server->site.gate);
    g_strfreev(server->site.policy.allow_hosts);
    g_free(server->site.prefix);
    g_free(server->db_path);
    g_free(server->tls_cert);
    g_free(server->tls_key);
    g_free(server);
}
