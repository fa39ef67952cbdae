/* The routes that answer from the store: parameters in, a view out. */
#include <malloc.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "http/routes.h"
#include "store/read/reader.h"

#define QUEUE_PATIENCE_NS (10 * NS_PER_SECOND)
#define PPROF_DEFAULT_SECONDS "30" /* as in Go */

/* Pictures and pages carry users' names. They may run their own script, but in a sandbox with no
 * access to our origin. */
#define VIEW_POLICY                                                                                \
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "      \
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"

static int set_parameter(void *selection, const char *name, const char *value, struct error *error)
{
    return selection_set(selection, name, value, error);
}

static int finish_selection(const struct site *site, const char *view, struct selection *selection,
                            struct error *error)
{
    bool is_live = site->control_fd >= 0;
    if (!is_live && selection->seconds_ns)
        return error_set(error, -EINVAL,
                         "seconds: this server collects nothing; give from and to instead");
    int result = is_live ? 0 : view_default_to_whole_store(&site->source, selection, error);
    if (result == 0)
        result = selection_finish(selection, error);
    return result < 0 ? result : view_check(view, selection, error);
}

static bool is_sealed(const struct site *site, const struct selection *selection)
{
    g_autoptr(StoreReader) reader = NULL;
    struct store_info info;
    int64_t to_ns = MAX(selection->to_ns, selection->base ? selection->base->to_ns : 0);
    return store_reader_open(site->source.db_path, site->source.timeout_ns, &reader, NULL) == 0 &&
           store_read_info(reader, &info, NULL) == 0 && to_ns <= info.watermark_ns;
}

/* Waits out `seconds`, and has the collector write what it holds of the range. */
static int await_samples(struct exchange *exchange, const struct selection *selection,
                         struct error *error)
{
    const struct site *site = exchange->site;
    int result = selection->seconds_ns
                     ? gate_wait(site->gate, exchange->socket, selection->seconds_ns, error)
                     : 0;
    /* With a full disk or a stuck collector, history is still worth serving. */
    if (result == 0 && site->control_fd >= 0 && !is_sealed(site, selection) &&
        gate_flush(site->gate, site->control_fd, error) < 0)
        log_debug("answering without the latest samples: %s", error->message);
    return result;
}

/* An answer that is being written. The gate holds all its bytes. */
struct body {
    GString *text;
    struct gate *gate;
    int failure; /* -EFBIG if it is too large alone, -EBUSY if beside other answers */
};

static ssize_t append_to_body(void *context, const char *bytes, size_t size)
{
    struct body *body = context;

    if (!body->failure && body->text->len + size >= GATE_ANSWER_BYTES)
        body->failure = -EFBIG;
    if (!body->failure && !gate_try_hold(body->gate, size))
        body->failure = -EBUSY;
    if (!body->failure) {
        g_string_append_len(body->text, bytes, (gssize)size);
        return (ssize_t)size;
    }
    /* Giving the room back at once lets the other answers finish. */
    gate_hold(body->gate, -(int64_t)body->text->len);
    g_string_free(body->text, true);
    body->text = g_string_new(NULL);
    return 0;
}

static int write_body(struct exchange *exchange, const char *view,
                      const struct selection *selection, struct view_result *written,
                      struct error *error)
{
    struct body body = {exchange->body, exchange->site->gate};
    FILE *out = fopencookie(&body, "w", (cookie_io_functions_t){.write = append_to_body});
    if (!out)
        return error_set(error, -ENOMEM, "out of memory");
    int result = view_write(view, &exchange->site->source, selection, out, written, error);
    fclose(out);
    exchange->body = body.text;
    gate_hold(body.gate, -(int64_t)body.text->len);
    if (body.failure == -EBUSY)
        return error_set(error, -EBUSY,
                         "other large answers are being sent; try again shortly, or select less");
    if (body.failure)
        return error_set(error, -EFBIG,
                         "the answer is over %zu MiB; select less, or use `pilotlight query --db`",
                         GATE_ANSWER_BYTES >> 20);
    if (result == -ETIMEDOUT)
        return error_set(error, result,
                         "the query took over %d s; select a shorter range or fewer processes, or "
                         "use `pilotlight query --db`",
                         (int)(exchange->site->source.timeout_ns / NS_PER_SECOND));
    return result;
}

static int answer_view(struct exchange *exchange, const char *view, struct selection *selection,
                       struct error *error)
{
    struct view_result written;
    int result = finish_selection(exchange->site, view, selection, error);
    if (result == 0)
        result = await_samples(exchange, selection, error);
    if (result == 0)
        result = gate_enter(exchange->site->gate, QUEUE_PATIENCE_NS, error);
    if (result < 0)
        return result;
    result = write_body(exchange, view, selection, &written, error);
    /* Otherwise each thread's arena would keep the memory of the largest query that it ever ran. */
    malloc_trim(0);
    gate_leave(exchange->site->gate);
    if (result < 0)
        return result;

    g_autofree char *disposition =
        g_strdup_printf("inline; filename=\"%s%s\"", view, written.extension);
    exchange->status = MHD_HTTP_OK;
    reply_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, written.content_type);
    reply_header(exchange, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    reply_header(exchange, "Content-Security-Policy", VIEW_POLICY);
    reply_header(exchange, VIEW_QUALITY_HEADER, written.quality);
    return 0;
}

void route_view(struct exchange *exchange)
{
    g_autoptr(Selection) selection = selection_new(clock_unix_ns());
    struct error error;
    int result = exchange_read_parameters(exchange, set_parameter, selection, &error);
    if (result == 0)
        result = answer_view(exchange, exchange->path + strlen(API_PREFIX), selection, &error);
    if (result < 0)
        reply_failure(exchange, result, &error);
}

void route_pprof(struct exchange *exchange)
{
    g_autoptr(Selection) selection = selection_new(clock_unix_ns());
    struct error error;
    int result = exchange_read_parameters(exchange, set_parameter, selection, &error);
    bool has_range = selection->seconds_ns || selection_has(selection, "from") ||
                     selection_has(selection, "to") || exchange->site->control_fd < 0;
    if (result == 0 && !has_range)
        result = selection_set(selection, "seconds", PPROF_DEFAULT_SECONDS, &error);
    if (result == 0)
        result = selection_set(selection, "format", "pprof", &error);
    if (result == 0)
        result = answer_view(exchange, "profile", selection, &error);
    if (result < 0)
        reply_failure(exchange, result, &error);
}
