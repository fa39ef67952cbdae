/* Sends POST requests with libcurl, and reads the file of headers. */
#include "export/endpoint.h"

#include <curl/curl.h>
#include <string.h>
#include <zlib.h>

#include "base/clock.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    QUOTED_BYTES = 300,
    MAX_RETRY_AFTER_SECONDS = 3600
};

struct endpoint {
    CURL *curl;
    CURLU *url;
    GPtrArray *headers;
    int cancelled;
};

struct download {
    GByteArray *body;
    size_t max_bytes;
};

static int read_headers(const char *path, GPtrArray *headers, struct error *error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = NULL;
    size_t size;

    if (!g_file_get_contents(path, &text, &size, &cause))
        return error_set(error, -EIO, "%s", cause->message);
    if (!g_utf8_validate(text, size, NULL))
        return error_set(error, -EINVAL, "%s is not UTF-8 text: save it as that", path);
    const char *start =
        text + (g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", start, 0, 0);

    for (unsigned i = 0; lines[i]; i++) {
        const char *line = g_strstrip(lines[i]);
        size_t length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_");

        if (!*line || *line == '#')
            continue;
        if (!length || line[length] != ':' || !line[length + 1])
            return error_set(error, -EINVAL, "%s:%u: write a header as `Name: value`", path, i + 1);
        g_ptr_array_add(headers, g_strdup(line));
    }
    return 0;
}

static int check_cancelled(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                           curl_off_t sent)
{
    return g_atomic_int_get(&((struct endpoint *)context)->cancelled);
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct download *download = context;

    if (count > download->max_bytes - download->body->len)
        return 0;
    g_byte_array_append(download->body, (const guint8 *)data, count);
    return count;
}

int endpoint_new(const struct endpoint_options *options, struct endpoint **result,
                 struct error *error)
{
    g_autoptr(Endpoint) endpoint = g_new0(struct endpoint, 1);
    CURL *curl = endpoint->curl = curl_easy_init();

    endpoint->url = curl_url();
    endpoint->headers = g_ptr_array_new_with_free_func(g_free);
    if ((g_ascii_strncasecmp(options->url, "http://", strlen("http://")) &&
         g_ascii_strncasecmp(options->url, "https://", strlen("https://"))) ||
        curl_url_set(endpoint->url, CURLUPART_URL, options->url, 0))
        return error_set(error, -EINVAL, "give a URL such as http://HOST:PORT");
    int status =
        options->headers_file ? read_headers(options->headers_file, endpoint->headers, error) : 0;

    if (status < 0)
        return status;
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "pilotlight/" PILOTLIGHT_VERSION);
    endpoint_set_timeout(endpoint, options->timeout_ns);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, endpoint);
    if (options->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
    *result = g_steal_pointer(&endpoint);
    return 0;
}

void endpoint_free(struct endpoint *endpoint)
{
    curl_easy_cleanup(endpoint->curl);
    curl_url_cleanup(endpoint->url);
    g_ptr_array_unref(endpoint->headers);
    g_free(endpoint);
}

void endpoint_set_timeout(struct endpoint *endpoint, int64_t timeout_ns)
{
    curl_easy_setopt(endpoint->curl, CURLOPT_TIMEOUT_MS, (long)(timeout_ns / NS_PER_MS));
}

void endpoint_cancel(struct endpoint *endpoint)
{
    g_atomic_int_set(&endpoint->cancelled, 1);
}

static void set_url(struct endpoint *endpoint, const struct post *post)
{
    CURLU *url = curl_url_dup(endpoint->url);
    char *text = NULL;

    curl_url_get(url, CURLUPART_PATH, &text, 0);
    g_autofree char *base = g_strndup(text, strlen(text) - g_str_has_suffix(text, "/"));
    g_autofree char *path = g_strconcat(base, post->path, NULL);

    curl_free(text);
    if (post->path && !g_str_has_suffix(base, post->path))
        curl_url_set(url, CURLUPART_PATH, path, 0);
    if (post->query)
        curl_url_set(url, CURLUPART_QUERY, post->query, CURLU_APPENDQUERY);
    curl_url_get(url, CURLUPART_URL, &text, 0);
    curl_easy_setopt(endpoint->curl, CURLOPT_URL, text);
    curl_free(text);
    curl_url_cleanup(url);
}

static GBytes *gzip(GBytes *plain, int level)
{
    size_t size;
    z_stream stream = {.next_in = (Bytef *)g_bytes_get_data(plain, &size)};

    if (deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + 16, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    stream.avail_in = size;
    stream.avail_out = deflateBound(&stream, size);
    Bytef *packed = stream.next_out = g_malloc(stream.avail_out);

    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return g_bytes_new_take(packed, stream.total_out);
}

static struct curl_slist *list_headers(const struct endpoint *endpoint, const struct post *post)
{
    g_autofree char *type = g_strconcat("Content-Type: ", post->content_type, NULL);
    /* Without an empty Expect, curl waits for a 100 Continue before it sends a large body. */
    struct curl_slist *list = curl_slist_append(curl_slist_append(NULL, "Expect:"), type);

    if (post->gzip)
        list = curl_slist_append(list, "Content-Encoding: gzip");
    for (guint i = 0; i < endpoint->headers->len; i++)
        list = curl_slist_append(list, endpoint->headers->pdata[i]);
    return list;
}

bool endpoint_post(struct endpoint *endpoint, const struct post *post, size_t max_bytes,
                   struct reply *reply)
{
    CURL *curl = endpoint->curl;
    g_autoptr(GBytes) body =
        post->gzip ? gzip(post->body, post->is_repetitive ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED)
                   : g_bytes_ref(post->body);
    struct curl_slist *headers = list_headers(endpoint, post);
    curl_off_t retry_after = 0;

    reply_clear(reply);
    *reply = (struct reply){.body = g_byte_array_new()};
    struct download download = {reply->body, max_bytes};

    set_url(endpoint, post);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
    CURLcode code = curl_easy_perform(curl);

    curl_slist_free_all(headers);
    if (code != CURLE_OK) {
        error_format(&reply->problem, "%s",
                     code == CURLE_WRITE_ERROR ? "the answer is too large"
                                               : curl_easy_strerror(code));
        return false;
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    reply->retry_after_ns = CLAMP(retry_after, 0, MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
    if (reply->status / 100 == 2)
        return true;
    g_autofree char *quote = g_utf8_make_valid(reply->body->len ? (char *)reply->body->data : "",
                                               MIN(reply->body->len, QUOTED_BYTES));

    error_format(&reply->problem, "status %ld%s%s", reply->status, *quote ? ": " : "",
                 g_strstrip(quote));
    return false;
}

char reply_first_byte(const struct reply *reply)
{
    for (guint i = 0; reply->body && i < reply->body->len; i++)
        if (!strchr(" \t\r\n" BYTE_ORDER_MARK, reply->body->data[i]))
            return (char)reply->body->data[i];
    return 0;
}

void reply_clear(struct reply *reply)
{
    g_clear_pointer(&reply->body, g_byte_array_unref);
}
