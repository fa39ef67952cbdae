/* Sends statements, and says what to do when ClickHouse is absent, slow or not set up. */
#include "export/clickhouse_link.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"

struct clickhouse_link {
    struct fleet_link link;
    struct endpoint *endpoint;
    int64_t timeout_ns;
    int64_t deadline_ns;
};

static int explain(const struct clickhouse_link *link, const struct reply *reply, size_t max_bytes,
                   struct error *error)
{
    const char *problem = reply->problem.message;

    if (!reply->status && clock_monotonic_ns() + 10 * NS_PER_MS >= link->deadline_ns)
        return error_set(error, -ETIME,
                         "ClickHouse did not answer in %g s; select one service or a shorter "
                         "range, run `pilotlight roll-up`, or raise --clickhouse-timeout",
                         (double)link->timeout_ns / NS_PER_SECOND);
    if (!reply->status && reply->body->len > max_bytes / 2)
        return error_set(error, -EFBIG, "ClickHouse's answer is too large; select less");
    if (!reply->status)
        return error_set(error, -EHOSTDOWN,
                         "cannot reach ClickHouse: %s; check that it runs, and --clickhouse",
                         problem);
    /* Its codes for an unknown table and an unknown column. */
    if (strstr(problem, "Code: 60") || strstr(problem, "Code: 47"))
        return error_set(error, -EHOSTDOWN,
                         "ClickHouse lacks this version's tables; make or migrate them as "
                         "docs/fleet.md says (%s)",
                         problem);
    return error_set(error, -EHOSTDOWN, "ClickHouse: %s", problem);
}

static int ask(struct fleet_link *self, const char *sql, size_t max_bytes, GBytes **answer,
               struct error *error)
{
    const struct clickhouse_link *link = (struct clickhouse_link *)self;
    g_autoptr(GBytes) body = g_bytes_new_static(sql, strlen(sql));
    g_auto(Reply) reply = {0};
    int64_t start_ns = clock_monotonic_ns();

    endpoint_set_timeout(link->endpoint, MAX(link->deadline_ns - start_ns, NS_PER_MS));
    /* Without this, an error could arrive in the middle of an answer whose status was 200. */
    if (!endpoint_post(link->endpoint,
                       &(struct post){NULL, "wait_end_of_query=1", "text/plain", body}, max_bytes,
                       &reply))
        return explain(link, &reply, max_bytes, error);
    log_debug("ClickHouse took %.0f ms for %u bytes: %.300s",
              (double)(clock_monotonic_ns() - start_ns) / NS_PER_MS, reply.body->len, sql);
    *answer = g_byte_array_free_to_bytes(g_steal_pointer(&reply.body));
    return 0;
}

static void close_link(struct fleet_link *self)
{
    endpoint_free(((struct clickhouse_link *)self)->endpoint);
    g_free(self);
}

static int connect_link(const struct fleet_source *source, struct fleet_link **result,
                        struct error *error)
{
    const struct endpoint_options *server = &((const struct clickhouse_source *)source)->server;
    struct clickhouse_link link = {
        {ask, close_link}, NULL, server->timeout_ns, clock_monotonic_ns() + server->timeout_ns};
    int status = endpoint_new(server, &link.endpoint, error);

    if (status < 0)
        return error_set(error, status, "--clickhouse: %s", error->message);
    *result = g_memdup2(&link, sizeof(link));
    return 0;
}

int clickhouse_source_init(struct clickhouse_source *clickhouse,
                           const struct endpoint_options *server, struct error *error)
{
    struct fleet_link *link;

    *clickhouse = (struct clickhouse_source){{connect_link}, *server};
    int result = connect_link(&clickhouse->source, &link, error);

    if (result == 0)
        close_link(link);
    return result;
}
