/* `pilotlight serve`: the dashboard and API over a store, a snapshot or a fleet, without
 * privileges. */
#include <signal.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "export/clickhouse_link.h"
#include "http/listen.h"
#include "http/server.h"
#include "http/settings.h"
#include "store/read/reader.h"

struct serve_settings {
    const char *db;
    struct endpoint_options clickhouse;
    const char *host_url;
    const char *token_file;
    struct http_settings http;
};

#define FIELD(name) offsetof(struct serve_settings, name)

static const struct option_spec serve_options[] = {
    {"db", "FILE", "The store or snapshot, which is never changed", OPTION_TEXT, FIELD(db)},
    {"clickhouse", "URL", "Serve the fleet whose daemons push to this ClickHouse", OPTION_TEXT,
     FIELD(clickhouse.url)},
    {"clickhouse-headers", "FILE", "HTTP headers for ClickHouse, such as credentials", OPTION_TEXT,
     FIELD(clickhouse.headers_file)},
    {"clickhouse-timeout", "DURATION", "How long ClickHouse may take for one answer",
     OPTION_DURATION, FIELD(clickhouse.timeout_ns), "30s", .min = NS_PER_SECOND,
     .max = NS_PER_HOUR},
    {"ca-file", "FILE", "Trust this PEM certificate for ClickHouse", OPTION_TEXT,
     FIELD(clickhouse.ca_file)},
    {"host-url", "URL", "Where a host's own dashboard is; {host} stands for its name", OPTION_TEXT,
     FIELD(host_url), "http://{host}:7420"},
    {"token-file", "FILE", "The access token, made if absent (default: one for this run only)",
     OPTION_TEXT, FIELD(token_file)},
    {0},
};

/* Makes a token for this run only. Scripts need it too, and a log must not hold it, so it goes to a
 * private file. */
static int make_temporary_token(struct tokens *tokens, char **path, struct error *error)
{
    g_autoptr(GError) failure = NULL;
    AUTO_FD fd = g_file_open_tmp("pilotlight-token-XXXXXX", path, &failure);
    if (fd < 0)
        return error_set(error, -EIO, "%s; set TMPDIR, or give --token-file", failure->message);
    int result = token_generate(tokens->full, error);
    if (result == 0 && dprintf(fd, "%s\n", tokens->full) < 0)
        return error_set(error, -EIO, "cannot write %s: %m; set TMPDIR, or give --token-file",
                         *path);
    return result;
}

/* Writes nothing beside the store. `*temporary` is a file to remove at the end, or stays NULL. */
static int load_tokens(const struct serve_settings *settings, struct tokens *tokens,
                       char **temporary, struct error *error)
{
    int result = settings->token_file ? tokens_load_or_create(settings->token_file, tokens, error)
                                      : make_temporary_token(tokens, temporary, error);
    if (result == 0)
        log_info("the token is in %s", settings->token_file ?: *temporary);
    return result;
}

static int serve_until_signal(const struct http_options *options, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct http_server *server = NULL;
    g_autofree char *url =
        http_base_url(options->listen_fd, options->tls_cert, options->settings->path_prefix);
    int result = http_server_start(options, &server, error);
    if (result < 0)
        return result;
    log_info("listening on %s", url);
    if (isatty(STDERR_FILENO)) {
        g_autofree char *link = http_login_link(url, options->tokens->full);
        fprintf(stderr, "Open %s\n", link);
    }

    int received = 0;
    sigwait(&signals, &received);
    http_server_stop(server);
    return 0;
}

static int serve(const struct serve_settings *settings, const struct fleet_source *fleet,
                 char **token_file, struct error *error)
{
    struct tokens tokens = {0};
    g_autofree char *cert = NULL;
    g_autofree char *key = NULL;
    AUTO_FD listen_fd = http_listen(settings->http.listen, settings->http.no_auth, error);
    int result = MIN(listen_fd, 0);
    if (result == 0)
        result = http_settings_read_tls(&settings->http, &cert, &key, error);
    if (result == 0 && !settings->http.no_auth)
        result = load_tokens(settings, &tokens, token_file, error);
    if (result < 0)
        return result;

    struct http_options options = {
        .listen_fd = g_steal_fd(&listen_fd),
        .db_path = settings->db,
        .fleet = fleet,
        .tokens = &tokens,
        .settings = &settings->http,
        .tls_cert = cert,
        .tls_key = key,
        .control_fd = -1,
    };
    return serve_until_signal(&options, error);
}

/* ClickHouse is not asked yet, so that the two may start in any order. */
static int check_source(const struct serve_settings *settings, struct clickhouse_source *fleet,
                        struct error *error)
{
    if (settings->db)
        return store_check(settings->db, error);
    if (!g_regex_match_simple("^https?://[[:graph:]]+$", settings->host_url, G_REGEX_RAW, 0) ||
        !g_str_is_ascii(settings->host_url))
        return error_set(error, -EINVAL, "--host-url: give a URL such as https://{host}:7420");
    int result = clickhouse_source_init(fleet, &settings->clickhouse, error);
    fleet->source.host_url = settings->host_url;
    return result;
}

static int run_serve(void *data, struct arguments *arguments)
{
    const struct serve_settings *settings = data;
    if (!settings->db == !settings->clickhouse.url) {
        log_error(
            "name the store or snapshot to serve with --db FILE, or a fleet with --clickhouse URL");
        return EXIT_USAGE;
    }

    struct error error;
    g_autofree char *token_file = NULL;
    int status = EXIT_FAILURE;
    struct clickhouse_source fleet;
    if (check_source(settings, &fleet, &error) == 0) {
        int result = serve(settings, settings->db ? NULL : &fleet.source, &token_file, &error);
        status = result == -EINVAL ? EXIT_USAGE : result < 0;
    }
    if (token_file)
        unlink(token_file);
    if (status != EXIT_SUCCESS)
        log_error("%s", error.message);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Serve a store, a snapshot or a fleet, without privileges",
    .syntax.groups =
        (const struct option_group[]){{NULL, serve_options}, {NULL, http_flags, FIELD(http)}, {0}},
    .settings_size = sizeof(struct serve_settings),
    .run = run_serve,
};
