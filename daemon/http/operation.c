/* The routes about the daemon itself: health, status, metrics, and requests to the collector. */
#include "base/clock.h"
#include "base/units.h"
#include "control/control.h"
#include "http/metrics.h"
#include "http/routes.h"
#include "store/read/reader.h"
#include "view/common/json.h"

#define DEFAULT_ARMED_NS (30 * NS_PER_SECOND)
#define MAX_ARMED_NS NS_PER_HOUR

/* Always "ok": the server starts only once the daemon samples, and a pause is no reason for a
 * restart. It needs no token, so it must not make work for the collector. */
void route_health(struct exchange *exchange)
{
    reply_text(exchange, MHD_HTTP_OK, "text/plain", "ok\n");
}

static json_t *json_time_or_null(int64_t time_ns)
{
    return time_ns ? json_time(time_ns) : json_null();
}

static int add_store_status(const struct site *site, json_t *status, struct error *error)
{
    g_autoptr(StoreReader) reader = NULL;
    struct store_info info = {0};
    int result = view_open(&site->source, NULL, &reader, error);
    if (result == 0)
        result = store_read_info(reader, &info, error);
    if (result < 0)
        return result;

    json_t *store =
        json_pack("{so so so sI}", "oldest", json_time_or_null(info.oldest_ns), "newest",
                  json_time_or_null(info.newest_ns), "watermark",
                  json_time_or_null(info.watermark_ns), "size_bytes", (json_int_t)info.size_bytes);
    json_object_update_new(status, json_pack("{ss sI so}", "host", info.host, "cpus",
                                             (json_int_t)info.cpu_count, "store", store));
    if (info.snapshot.link)
        json_object_set_new(status, "snapshot",
                            json_pack("{so so ss}", "from", json_time(info.snapshot.from_ns), "to",
                                      json_time(info.snapshot.to_ns), "link", info.snapshot.link));
    return 0;
}

/* Status is most wanted when a part is broken, so a failure becomes one of its `problems`. */
static json_t *gather_status(const struct exchange *exchange)
{
    const struct site *site = exchange->site;
    bool is_live = site->control_fd >= 0;
    json_t *problems = json_array();
    json_t *status =
        json_pack("{ss ss so ss si sb s{sn sn sn si} so}", "version", PILOTLIGHT_VERSION, "mode",
                  is_live              ? "daemon"
                  : site->source.fleet ? "fleet"
                                       : "serve",
                  "now", json_time(clock_unix_ns()), "host", "", "cpus", 0, "can_control",
                  is_live && exchange->level == ACCESS_FULL, "store", "oldest", "newest",
                  "watermark", "size_bytes", 0, "problems", problems);

    struct error error;
    json_auto_t *collector = NULL;
    json_object_set_new(status, "can_share",
                        json_boolean(exchange->level == ACCESS_FULL && !site->policy.no_auth));
    if (add_store_status(site, status, &error) < 0)
        json_array_append_new(problems, json_string(error.message));
    if (is_live && gate_ask(site->gate, site->control_fd, CONTROL_STATUS, &collector, &error) < 0)
        json_array_append_new(problems, json_string(error.message));
    const char *write_problem = json_text_at(json_object_get(collector, "store"), "problem");
    if (*write_problem)
        json_array_append_new(problems, json_string(write_problem));
    json_array_extend(problems, json_object_get(json_object_get(collector, "store"), "warnings"));
    if (collector) {
        json_object_update(json_object_get(status, "store"), json_object_get(collector, "store"));
        json_object_del(collector, "store");
        json_object_set(status, "collector", collector);
    }
    if (site->source.fleet)
        json_object_set_new(status, "host_url", json_string(site->source.fleet->host_url));
    if (site->push_status)
        json_object_set_new(status, "push", site->push_status(site->push_context));
    return status;
}

void route_status(struct exchange *exchange)
{
    json_auto_t *status = gather_status(exchange);
    reply_json(exchange, MHD_HTTP_OK, status);
}

void route_metrics(struct exchange *exchange)
{
    json_auto_t *status = gather_status(exchange);
    g_autofree char *text = metrics_from_status(status);
    reply_text(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text);
}

static void ask_collector(struct exchange *exchange, const struct control_request *request)
{
    if (exchange->site->control_fd < 0) {
        reply_refusal(exchange, MHD_HTTP_CONFLICT,
                      "this server only shows a store; ask the host's `pilotlight daemon`");
        return;
    }
    json_auto_t *answer = NULL;
    struct error error;
    int result = control_call(exchange->site->control_fd, request, &answer, &error);
    if (result < 0)
        reply_failure(exchange, result == -ENOENT ? -ESRCH : result, &error);
    else
        reply_json(exchange, MHD_HTTP_OK, answer);
}

/* A caller who sends `pid` expects one process to pause. Refuse, and do not pause the whole
 * host. */
static int refuse_parameter(void *target, const char *name, const char *value, struct error *error)
{
    return error_set(error, -EINVAL,
                     "%.64s: this route acts on all collection, and takes no parameter", name);
}

static void ask_without_parameters(struct exchange *exchange, const struct control_request *request)
{
    struct error error;
    int result = exchange_read_parameters(exchange, refuse_parameter, NULL, &error);
    if (result < 0)
        reply_failure(exchange, result, &error);
    else
        ask_collector(exchange, request);
}

void route_pause(struct exchange *exchange)
{
    ask_without_parameters(exchange, &(struct control_request){CONTROL_PAUSE});
}

void route_resume(struct exchange *exchange)
{
    ask_without_parameters(exchange, &(struct control_request){CONTROL_RESUME});
}

static int parse_alloc_value(struct control_request *request, const char *name, const char *value,
                             struct error *error)
{
    if (g_str_equal(name, "pid")) {
        int64_t pid = 0;
        int result = units_parse_integer(value, 1, INT32_MAX, &pid, error);
        request->pid = (int32_t)pid;
        return result;
    }
    if (g_str_equal(name, "seconds")) {
        int result = units_parse_duration(value, &request->duration_ns, error);
        if (result == 0 && (request->duration_ns <= 0 || request->duration_ns > MAX_ARMED_NS))
            return error_set(error, -EINVAL, "must be above 0, and an hour at most");
        return result;
    }
    if (!g_str_equal(name, "source"))
        return error_set(error, -EINVAL, "this route takes pid, seconds and source only");
    if (g_strlcpy(request->source, value, sizeof request->source) >= sizeof request->source)
        return error_set(error, -EINVAL, "it is over %zu bytes long", sizeof request->source - 1);
    return 0;
}

static int set_alloc_parameter(void *request, const char *name, const char *value,
                               struct error *error)
{
    int result = value && *value ? parse_alloc_value(request, name, value, error) : 0;
    return result < 0 ? error_set(error, result, "%.64s: %s", name, error->message) : 0;
}

void route_alloc(struct exchange *exchange)
{
    struct control_request request = {CONTROL_ALLOC, .duration_ns = DEFAULT_ARMED_NS,
                                      .source = "auto"};
    struct error error;
    int result = exchange_read_parameters(exchange, set_alloc_parameter, &request, &error);
    if (result == 0 && !request.pid)
        result = error_set(&error, -EINVAL, "pid: name the process to probe");
    if (result < 0)
        reply_failure(exchange, result, &error);
    else
        ask_collector(exchange, &request);
}
