/* Reads a store directly, or asks a daemon over HTTP: the bytes are the same. */
#include "cli/query_backend.h"

#include <unistd.h>

#include "base/clock.h"
#include "export/clickhouse_link.h"
#include "http/client.h"
#include "http/token.h"
#include "service/address.h"
#include "store/read/reader.h"
#include "view/common/json.h"

#define FIELD(name) offsetof(struct query_backend_flags, name)

const struct option_spec query_backend_options[] = {
    {"db", "FILE", "Read this store or snapshot; without a range, all of it", OPTION_TEXT,
     FIELD(db)},
    {"max-memory", "SIZE",
     "With --db or --clickhouse: past this the answer is resampled, or refused", OPTION_SIZE,
     FIELD(max_memory_bytes), "128MiB", .min = 8 << 20},
    {"url", "URL", "Ask this daemon (default: the one on this host)", OPTION_TEXT, FIELD(url)},
    {"clickhouse", "URL", "Ask this ClickHouse, to which daemons push", OPTION_TEXT,
     FIELD(clickhouse)},
    {"clickhouse-headers", "FILE", "HTTP headers for ClickHouse, such as credentials", OPTION_TEXT,
     FIELD(clickhouse_headers)},
    {"clickhouse-timeout", "DURATION", "How long ClickHouse may take", OPTION_DURATION,
     FIELD(clickhouse_timeout_ns), "5m", .min = NS_PER_SECOND},
    {"token-file", "FILE", "The daemon's token", OPTION_TEXT, FIELD(token_file)},
    {"ca-file", "FILE", "Trust this PEM certificate for HTTPS", OPTION_TEXT, FIELD(ca_file)},
    {0},
};

struct query_backend {
    struct http_client *client; /* NULL for a store */
    bool has_url;               /* that the user gave, which may be a fleet's server */
    struct clickhouse_source clickhouse;
    struct view_source source;
};

/* Prefers the read-only token, which members of the daemon's group can read too. */
static int read_local_token(const char *path, char token[TOKEN_SIZE], struct error *error)
{
    g_autofree char *read_path = g_strconcat(path, ".read", NULL);
    if (token_read(read_path, token, NULL) == 0)
        return 0;
    int result = token_read(path, token, error);
    return result < 0 ? error_set(error, -EIO, "%s; use sudo, or --token-file", error->message) : 0;
}

static int connect_to_daemon(struct query_backend *backend, const struct query_backend_flags *flags,
                             struct error *error)
{
    g_auto(Address) local = {0};
    char token[TOKEN_SIZE] = "";
    int result = address_find(NULL, &local, error);
    if (result < 0 && !flags->url)
        return result;

    /* The local token goes to the local daemon only. */
    g_autofree char *with_slash = g_strconcat(local.url ? local.url : "", "/", NULL);
    bool is_local = result == 0 && (!flags->url || g_strcmp0(flags->url, local.url) == 0 ||
                                    g_str_equal(flags->url, with_slash));
    result = 0;
    if (flags->token_file)
        result = token_read(flags->token_file, token, error);
    else if (is_local && g_strcmp0(local.token_path, "") > 0)
        result = read_local_token(local.token_path, token, error);
    if (result == 0)
        backend->client = http_client_new(flags->url ? flags->url : local.url,
                                          *token ? token : NULL, flags->ca_file);
    return result;
}

int query_backend_open(const struct query_backend_flags *flags, struct query_backend **backend,
                       struct error *error)
{
    if (!!flags->db + !!flags->url + !!flags->clickhouse > 1)
        return error_set(error, -EINVAL, "give either --db or --url or --clickhouse");

    g_autoptr(QueryBackend) made = g_new0(struct query_backend, 1);
    const struct endpoint_options server = {flags->clickhouse, flags->clickhouse_headers,
                                            flags->ca_file, flags->clickhouse_timeout_ns};
    int result = flags->clickhouse ? clickhouse_source_init(&made->clickhouse, &server, error)
                 : flags->db       ? store_check(flags->db, error)
                                   : connect_to_daemon(made, flags, error);
    if (result < 0)
        return -EIO;
    made->has_url = flags->url;
    made->source.db_path = flags->db;
    made->source.memory_bytes = flags->max_memory_bytes;
    made->source.fleet = flags->clickhouse ? &made->clickhouse.source : NULL;
    *backend = g_steal_pointer(&made);
    return 0;
}

void query_backend_close(struct query_backend *backend)
{
    g_clear_pointer(&backend->client, http_client_free);
    g_free(backend);
}

static int write_view(struct query_backend *backend, const char *view, struct selection *selection,
                      FILE *out, char quality[VIEW_QUALITY_SIZE], struct error *error)
{
    if (backend->client) {
        g_autofree char *query = selection_to_query(selection);
        int result = http_client_get(backend->client, view, query, out, error);
        g_strlcpy(quality, http_client_header(backend->client, VIEW_QUALITY_HEADER),
                  VIEW_QUALITY_SIZE);
        return result;
    }
    if (selection->seconds_ns)
        return error_set(error, -EINVAL, "--seconds needs a daemon; here, give --from and --to");
    int result = view_default_to_whole_store(&backend->source, selection, error);
    if (result == 0)
        result = selection_finish(selection, error);
    struct view_result written = {0};
    if (result == 0)
        result = view_write(view, &backend->source, selection, out, &written, error);
    g_strlcpy(quality, written.quality, VIEW_QUALITY_SIZE);
    return result;
}

int query_backend_fetch(struct query_backend *backend, const char *view,
                        struct selection *selection, GBytes **answer,
                        char quality[VIEW_QUALITY_SIZE], struct error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return error_set(error, -ENOMEM, "out of memory");
    int result = write_view(backend, view, selection, out, quality, error);
    if (fclose(out) != 0 && result == 0)
        result = error_set(error, -ENOMEM, "out of memory; select less");
    *answer = g_bytes_new_take(bytes, size);
    return result;
}

bool query_backend_is_fleet(struct query_backend *backend)
{
    g_autoptr(Selection) nothing = selection_new(0);
    g_autoptr(GBytes) answer = NULL;
    char quality[VIEW_QUALITY_SIZE];
    struct error error;

    if (!backend->has_url)
        return backend->source.fleet;
    if (query_backend_fetch(backend, "status", nothing, &answer, quality, &error) < 0)
        return false;

    json_auto_t *status =
        json_loadb(g_bytes_get_data(answer, NULL), g_bytes_get_size(answer), 0, NULL);

    return g_str_equal(json_text_at(status, "mode"), "fleet");
}
