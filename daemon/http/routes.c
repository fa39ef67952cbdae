/* The table of routes, and the access checks that run before each. */
#include "http/routes.h"

#include <string.h>

const struct route routes[] = {
    {"GET", "/", ACCESS_READ, route_dashboard},
    {"GET", "/pid/{pid}", ACCESS_READ, route_dashboard},
    {"GET", "/app.js", ACCESS_READ, route_script},
    {"GET", "/app.css", ACCESS_READ, route_styles},
    {"GET", "/login", ACCESS_NONE, route_login},
    {"GET", API_PREFIX "profile", ACCESS_READ, route_view},
    {"GET", API_PREFIX "processes", ACCESS_READ, route_view},
    {"GET", API_PREFIX "scheduler", ACCESS_READ, route_view},
    {"GET", API_PREFIX "tenancy", ACCESS_READ, route_view},
    {"GET", API_PREFIX "wakers", ACCESS_READ, route_view},
    {"GET", API_PREFIX "objects", ACCESS_READ, route_view},
    {"GET", API_PREFIX "labels", ACCESS_READ, route_view},
    {"GET", API_PREFIX "memory", ACCESS_READ, route_view},
    {"GET", API_PREFIX "blocked", ACCESS_READ, route_view},
    {"GET", API_PREFIX "stalls", ACCESS_READ, route_view},
    {"GET", API_PREFIX "trace", ACCESS_READ, route_view},
    {"GET", API_PREFIX "contenders", ACCESS_READ, route_view},
    {"GET", API_PREFIX "timeline", ACCESS_READ, route_view},
    {"GET", API_PREFIX "heatmap", ACCESS_READ, route_view},
    {"GET", API_PREFIX "functions", ACCESS_READ, route_view},
    {"GET", API_PREFIX "diff", ACCESS_READ, route_view},
    {"GET", API_PREFIX "why", ACCESS_READ, route_view},
    {"GET", API_PREFIX "findings", ACCESS_READ, route_view},
    {"GET", API_PREFIX "services", ACCESS_READ, route_view},
    {"GET", API_PREFIX "peers", ACCESS_READ, route_view},
    {"GET", API_PREFIX "snapshot", ACCESS_READ, route_view},
    {"POST", API_PREFIX "alloc", ACCESS_FULL, route_alloc},
    {"POST", API_PREFIX "pause", ACCESS_FULL, route_pause},
    {"POST", API_PREFIX "resume", ACCESS_FULL, route_resume},
    {"POST", API_PREFIX "share", ACCESS_FULL, route_share},
    {"GET", API_PREFIX "status", ACCESS_READ, route_status},
    {"GET", API_PREFIX "openapi.json", ACCESS_READ, route_openapi},
    {"GET", "/debug/pprof/profile", ACCESS_READ, route_pprof},
    {"GET", "/metrics", ACCESS_READ, route_metrics},
    {"GET", "/healthz", ACCESS_NONE, route_health},
    {NULL},
};

/* A final {name} in the pattern stands for digits. */
static bool path_matches(const char *pattern, const char *path)
{
    size_t fixed = strcspn(pattern, "{");
    if (!pattern[fixed])
        return g_str_equal(pattern, path);
    return strncmp(pattern, path, fixed) == 0 &&
           g_ascii_string_to_unsigned(path + fixed, 10, 0, UINT32_MAX, NULL, NULL);
}

static const struct route *find_route(const char *path)
{
    for (const struct route *route = routes; route->path; route++)
        if (path_matches(route->path, path))
            return route;
    return NULL;
}

/* Some proxies take the prefix off and some pass it on, so both work. */
static const char *without_prefix(const char *path, const char *prefix)
{
    if (find_route(path) || !g_str_has_prefix(path, prefix))
        return path;
    const char *rest = path + strlen(prefix);
    return *rest ? rest : "/";
}

static int identify(struct exchange *exchange, struct error *error)
{
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    struct access_request request = {
        .host = host,
        .origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN),
        .authorization = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION),
    };
    for (enum access_cookie which = 0; which < COOKIE_COUNT; which++) {
        g_autofree char *name = access_cookie_name(host, which);
        request.cookie = MHD_lookup_connection_value(exchange->connection, MHD_COOKIE_KIND, name);
        enum access_level level = access_of_request(&exchange->site->policy, &request);
        exchange->level = MAX(exchange->level, level);
    }
    return access_check_site(&exchange->site->policy, &request, error);
}

static void dispatch(struct exchange *exchange)
{
    const struct route *route = find_route(exchange->path);
    const char *method = g_str_equal(exchange->method, "HEAD") ? "GET" : exchange->method;
    struct error error;

    if (identify(exchange, &error) < 0) {
        reply_refusal(exchange, MHD_HTTP_FORBIDDEN, error.message);
    } else if (exchange->level == ACCESS_NONE && (!route || route->needs != ACCESS_NONE)) {
        reply_unauthorized(exchange);
    } else if (!route) {
        reply_refusal(exchange, MHD_HTTP_NOT_FOUND,
                      "there is no such route; " API_PREFIX "openapi.json lists them");
    } else if (!g_str_equal(method, route->method)) {
        error_format(&error, "%s takes %s only", route->path, route->method);
        reply_header(exchange, MHD_HTTP_HEADER_ALLOW, route->method);
        reply_refusal(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, error.message);
    } else if (exchange->level < route->needs) {
        reply_refusal(exchange, MHD_HTTP_FORBIDDEN,
                      "this token is read-only; use the one in the token file itself");
    } else {
        route->answer(exchange);
    }
}

void routes_answer(struct exchange *exchange)
{
    exchange->path = without_prefix(exchange->path, exchange->site->prefix);
    reply_header(exchange, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    reply_header(exchange, "X-Content-Type-Options", "nosniff");
    reply_header(exchange, "Referrer-Policy", "same-origin");
    reply_header(exchange, "Cross-Origin-Resource-Policy", "same-origin");
    dispatch(exchange);
}
