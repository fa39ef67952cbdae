/* Reads requests through libmicrohttpd, and builds replies in memory. */
#include "http/exchange.h"

#include "base/log.h"
#include "http/query_string.h"
#include "view/common/json.h"

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    for (guint i = 0; i < exchange->parameters->len; i++) {
        const struct query_parameter *parameter =
            &g_array_index(exchange->parameters, struct query_parameter, i);
        if (g_ascii_strcasecmp(parameter->name, name) == 0)
            return parameter->value;
    }
    return NULL;
}

int exchange_read_parameters(const struct exchange *exchange, parameter_setter *set, void *target,
                             struct error *error)
{
    for (guint i = 0; i < exchange->parameters->len; i++) {
        const struct query_parameter *parameter =
            &g_array_index(exchange->parameters, struct query_parameter, i);
        if (strlen(parameter->name) != parameter->name_size ||
            strlen(parameter->value ?: "") != parameter->value_size)
            return error_set(error, -EINVAL, "%.64s: it holds a NUL byte", parameter->name);
        if (*parameter->name && set(target, parameter->name, parameter->value, error) < 0)
            return -EINVAL;
    }
    return 0;
}

void reply_header(struct exchange *exchange, const char *name, const char *value)
{
    g_ptr_array_add(exchange->headers, g_strdup(name));
    g_ptr_array_add(exchange->headers, g_strdup(value));
}

void reply_text(struct exchange *exchange, unsigned status, const char *content_type,
                const char *text)
{
    exchange->status = status;
    /* A new string gives back the memory of an answer that failed half way. */
    g_string_free(exchange->body, true);
    exchange->body = g_string_new(text);
    reply_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
}

void reply_json(struct exchange *exchange, unsigned status, const json_t *json)
{
    g_autofree char *text = json_dumps(json, ANSWER_JSON_FLAGS);
    reply_text(exchange, status, "application/json", text);
    g_string_append_c(exchange->body, '\n');
}

void reply_refusal(struct exchange *exchange, unsigned status, const char *message)
{
    /* Messages quote what the client sent, and are cut to length by bytes. */
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    json_auto_t *json = json_pack("{ss}", "error", valid);
    reply_json(exchange, status, json);
}

void reply_failure(struct exchange *exchange, int code, const struct error *error)
{
    static const struct {
        int code;
        unsigned status;
    } statuses[] = {
        {-EINVAL, MHD_HTTP_BAD_REQUEST},
        {-E2BIG, MHD_HTTP_BAD_REQUEST},
        {-EFBIG, MHD_HTTP_BAD_REQUEST},
        {-ESRCH, MHD_HTTP_NOT_FOUND},
        {-EEXIST, MHD_HTTP_CONFLICT},
        {-EALREADY, MHD_HTTP_CONFLICT},
        {-EPERM, MHD_HTTP_CONFLICT},
        {-EOPNOTSUPP, MHD_HTTP_CONFLICT},
        {-EBUSY, MHD_HTTP_SERVICE_UNAVAILABLE},
        {-EPIPE, MHD_HTTP_SERVICE_UNAVAILABLE},
        {-ECANCELED, MHD_HTTP_SERVICE_UNAVAILABLE},
        {-EHOSTDOWN, MHD_HTTP_BAD_GATEWAY},
        {-ETIME, MHD_HTTP_GATEWAY_TIMEOUT},
        {-ETIMEDOUT, MHD_HTTP_SERVICE_UNAVAILABLE},
    };
    unsigned status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (statuses[i].code == code)
            status = statuses[i].status;
    if (code == -EBUSY)
        reply_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "2");
    if (status == MHD_HTTP_INTERNAL_SERVER_ERROR)
        log_warning("%.100s failed: %s", exchange->path, error->message);
    reply_refusal(exchange, status, error->message);
}
