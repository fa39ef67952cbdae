/* A blocking client over libcurl. It follows no redirect, so the token goes to one host only. */
#include "http/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "format/escape.h"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_URI_TOO_LONG = 414,
    CONNECT_TIMEOUT_S = 10,
    REFUSAL_LIMIT_BYTES = 8192
};

struct http_client {
    CURL *curl;
    char *base_url;
};

struct view_transfer {
    CURL *curl;
    FILE *out;
    GString *refusal;
};

struct http_client *http_client_new(const char *base_url, const char *token, const char *ca_file)
{
    struct http_client *client = g_new0(struct http_client, 1);
    client->curl = curl_easy_init();
    client->base_url = g_strndup(base_url, strlen(base_url) - g_str_has_suffix(base_url, "/"));
    curl_easy_setopt(client->curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(client->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(client->curl, CURLOPT_TCP_KEEPALIVE, 1L);
    /* A proxy named in the environment must not see the local daemon's token. */
    const char *exempt = g_getenv("no_proxy") ? g_getenv("no_proxy") : g_getenv("NO_PROXY");
    g_autofree char *direct = g_strjoin(",", "localhost,127.0.0.0/8,::1", exempt, NULL);
    curl_easy_setopt(client->curl, CURLOPT_NOPROXY, g_strcmp0(exempt, "*") ? direct : exempt);
    if (token) {
        curl_easy_setopt(client->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(client->curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    if (ca_file)
        curl_easy_setopt(client->curl, CURLOPT_CAINFO, ca_file);
    return client;
}

void http_client_free(struct http_client *client)
{
    curl_easy_cleanup(client->curl);
    g_free(client->base_url);
    g_free(client);
}

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(const char *bytes, size_t size, size_t count, void *data)
{
    struct view_transfer *transfer = data;
    if (status_of(transfer->curl) == HTTP_OK)
        return fwrite(bytes, size, count, transfer->out);
    if (transfer->refusal->len < REFUSAL_LIMIT_BYTES)
        g_string_append_len(transfer->refusal, bytes, (gssize)count);
    return count;
}

static int report_refusal(const struct http_client *client, const char *body, struct error *error)
{
    long status = status_of(client->curl);
    json_auto_t *answer = json_loads(body, 0, NULL);
    const char *message = json_string_value(json_object_get(answer, "error"));
    if (status == HTTP_URI_TOO_LONG)
        return error_set(error, -EINVAL,
                         "the selection is too long for a URL; give fewer or shorter values");
    if (!message)
        return error_set(error, -EPROTO, "%s answered with status %ld; is it a pilotlight daemon?",
                         client->base_url, status);
    if (status == HTTP_UNAUTHORIZED)
        return error_set(error, -EACCES,
                         "the token is missing or wrong; name the token of %s with --token-file",
                         client->base_url);
    g_autofree char *printable = escape_terminal(message);
    return error_set(error, status == HTTP_BAD_REQUEST ? -EINVAL : -EIO, "%s", printable);
}

int http_client_get(struct http_client *client, const char *view, const char *query, FILE *out,
                    struct error *error)
{
    g_autofree char *url = g_strdup_printf("%s/api/v1/%s?%s", client->base_url, view, query);
    g_autoptr(GString) refusal = g_string_new("");
    struct view_transfer transfer = {.curl = client->curl, .out = out, .refusal = refusal};
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &transfer);

    CURLcode code = curl_easy_perform(client->curl);
    if (code == CURLE_WRITE_ERROR)
        return error_set(error, -EIO, "cannot write the answer: %s", g_strerror(errno));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(error, -EIO, "cannot verify the certificate of %s; see --ca-file",
                         client->base_url);
    if (code != CURLE_OK)
        return error_set(error, -EIO,
                         "no answer from %s: %s; start the daemon, or name another with --url",
                         client->base_url, curl_easy_strerror(code));
    return status_of(client->curl) == HTTP_OK ? 0 : report_refusal(client, refusal->str, error);
}

const char *http_client_header(struct http_client *client, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(client->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : "";
}
