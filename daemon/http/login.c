/* How a browser logs in, and goes on to the page that it asked for. */
#include <string.h>

#include "base/clock.h"
#include "base/embed.h"
#include "http/routes.h"
#include "view/common/json.h"

EMBED_FILE(login_html, "ui/login.html");

#define WRONG_TOKEN                                                                                \
    "<p role=\"alert\">That token is wrong, or has been replaced, or is of a link that has "       \
    "expired.</p>"
#define LINK_MARK "/login?token="

enum {
    COOKIE_SECONDS = 30 * 24 * 60 * 60,
    SHARE_SECONDS = 7 * 24 * 60 * 60,
    SHA256_BYTES = 32
};

/* Only the dashboard's own pages, so that a login link cannot lead to another site. */
static const char *dashboard_link(const char *link)
{
    bool is_own =
        link && g_regex_match_simple("^/(pid/[0-9]+)?([?#][!-~]*)?\\z", link, G_REGEX_RAW, 0);
    return is_own ? link : "/";
}

/* What lets the page's one <script> or <style> run, for g_free(). */
static char *element_digest(const char *start_tag, const char *end_tag)
{
    const char *text = strstr(login_html, start_tag) + strlen(start_tag);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[SHA256_BYTES];
    gsize size = sizeof(digest);

    g_checksum_update(checksum, (const guchar *)text, strstr(text, end_tag) - text);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

static void reply_login_page(struct exchange *exchange, const char *next, const char *problem)
{
    g_autofree char *value = g_markup_escape_text(dashboard_link(next), -1);
    g_autofree char *script = element_digest("<script>", "</script>");
    g_autofree char *style = element_digest("<style>", "</style>");
    g_autofree char *policy = g_strdup_printf(
        "default-src 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
        script, style);

    reply_text(exchange, MHD_HTTP_UNAUTHORIZED, "text/html; charset=utf-8", login_html);
    g_string_replace(exchange->body, "%BASE%", exchange->site->prefix, 0);
    g_string_replace(exchange->body, "%PROBLEM%", problem, 1);
    g_string_replace(exchange->body, "%NEXT%", value, 1);
    reply_header(exchange, "Content-Security-Policy", policy);
}

static void refuse(struct exchange *exchange, const char *next, const char *problem)
{
    const char *accept = exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT);

    reply_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"pilotlight\"");
    if (accept && g_str_has_prefix(accept, "text/html"))
        reply_login_page(exchange, next, problem);
    else
        reply_refusal(exchange, MHD_HTTP_UNAUTHORIZED,
                      "the token is missing or wrong; send `Authorization: Bearer TOKEN`, or open "
                      "the link that `pilotlight url` prints");
}

static int append_parameter(void *link, const char *name, const char *value, struct error *error)
{
    g_string_append_c(link, strchr(((GString *)link)->str, '?') ? '&' : '?');
    g_string_append_uri_escaped(link, name, NULL, false);
    g_string_append_c(link, '=');
    g_string_append_uri_escaped(link, value ?: "", NULL, false);
    return 0;
}

void reply_unauthorized(struct exchange *exchange)
{
    g_autoptr(GString) link = g_string_new(exchange->path);

    exchange_read_parameters(exchange, append_parameter, link, NULL);
    refuse(exchange, link->str, "");
}

/* Each level has a cookie of its own, so that a read-only link does not end a full login. */
static void set_cookie(struct exchange *exchange, const char *token, enum access_level level)
{
    const struct site *site = exchange->site;
    bool secure = site->tls || !g_strcmp0(exchange_header(exchange, "X-Forwarded-Proto"), "https");
    bool is_shared = access_is_share_token(&site->policy, token);
    enum access_cookie which = level == ACCESS_FULL ? COOKIE_FULL
                               : is_shared          ? COOKIE_SHARED
                                                    : COOKIE_READ;
    g_autofree char *name =
        access_cookie_name(exchange_header(exchange, MHD_HTTP_HEADER_HOST), which);
    g_autofree char *value = is_shared ? g_strdup(token) : access_cookie_value(token);
    g_autofree char *cookie = g_strdup_printf(
        "%s=%s; Path=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s", name, value,
        *site->prefix ? site->prefix : "/", COOKIE_SECONDS, secure ? "; Secure" : "");

    reply_header(exchange, MHD_HTTP_HEADER_SET_COOKIE, cookie);
}

/* People paste the whole link of `pilotlight url` as readily as its token. */
static char *token_in(const char *typed)
{
    const char *mark = strstr(typed, LINK_MARK);
    const char *start = mark ? mark + strlen(LINK_MARK) : NULL;
    char *token = start ? g_uri_unescape_segment(start, start + strcspn(start, "&"), NULL) : NULL;

    token = token ?: g_strdup(typed);
    return g_strstrip(token);
}

void route_login(struct exchange *exchange)
{
    g_autofree char *token = token_in(exchange_parameter(exchange, "token") ?: "");
    const char *next = exchange_parameter(exchange, "next");
    enum access_level level = access_of_token(&exchange->site->policy, token);

    if (level == ACCESS_NONE) {
        refuse(exchange, next, *token ? WRONG_TOKEN : "");
        return;
    }
    if (!exchange->site->policy.no_auth)
        set_cookie(exchange, token, level);
    g_autofree char *location = g_strconcat(exchange->site->prefix, dashboard_link(next), NULL);

    reply_header(exchange, MHD_HTTP_HEADER_LOCATION, location);
    reply_text(exchange, MHD_HTTP_SEE_OTHER, "text/plain", "");
}

void route_share(struct exchange *exchange)
{
    int64_t expires_s = clock_unix_ns() / NS_PER_SECOND + SHARE_SECONDS;

    if (exchange->site->policy.no_auth) {
        reply_refusal(exchange, MHD_HTTP_CONFLICT,
                      "this server asks for no token, so any link to it opens");
        return;
    }
    g_autofree char *token = access_share_token(&exchange->site->policy, expires_s);
    json_auto_t *json =
        json_pack("{ss so}", "token", token, "expires", json_time(expires_s * NS_PER_SECOND));

    reply_json(exchange, MHD_HTTP_OK, json);
}
